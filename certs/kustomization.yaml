# The base, with its certificate from cert-manager.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../manifests/base
- cert-manager.yaml
patches:
- target: {kind: Deployment, name: podgate}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args
      value: [run, --tls-cert=/tls/tls.crt, --tls-key=/tls/tls.key]
    - op: add
      path: /spec/template/spec/containers/0/volumeMounts
      value: [{name: tls, mountPath: /tls, readOnly: true}]
    - op: add
      path: /spec/template/spec/volumes
      value: [{name: tls, secret: {secretName: podgate-serving}}]
- target: {kind: MutatingWebhookConfiguration, name: podgate}
  patch: |
    - op: add
      path: /metadata/annotations/cert-manager.io~1inject-ca-from
      value: podgate-system/podgate-serving
# podgate then needs no Secret of its own, and no right to any.
- target: {kind: Role, name: podgate}
  patch: |
    - {op: remove, path: /rules/3}
    - {op: remove, path: /rules/2}
- target: {kind: Secret, name: podgate-webhook-tls}
  patch: |
    {$patch: delete, apiVersion: v1, kind: Secret, metadata: {name: podgate-webhook-tls}}
