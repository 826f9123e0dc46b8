# Helm values that go with cert-manager.yaml.
tls:
  secretName: podgate-serving
  certManagerCertificate: podgate-serving
