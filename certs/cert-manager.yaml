# A private CA, and the webhook's certificate from it. See docs/certificates.md.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podgate-self-signed
  namespace: podgate-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podgate-ca
  namespace: podgate-system
spec:
  isCA: true
  commonName: podgate CA
  duration: 87600h
  secretName: podgate-ca
  # With the same key, certificates from before a renewal still verify after it.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: podgate-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podgate-ca
  namespace: podgate-system
spec:
  ca: {secretName: podgate-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podgate-serving
  namespace: podgate-system
spec:
  dnsNames: [podgate.podgate-system.svc]
  usages: [digital signature, server auth]
  secretName: podgate-serving
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {name: podgate-ca}
