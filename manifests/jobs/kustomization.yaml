# The base with --frameworks=batch/job, and the webhook and rights that go with it.
# `cargo kind --render-only` checks that this agrees with the chart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../base
- roles.yaml
patches:
- target: {kind: Deployment, name: podgate}
  patch: |-
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --frameworks=batch/job}
- target: {kind: MutatingWebhookConfiguration, name: podgate}
  path: webhook.yaml
