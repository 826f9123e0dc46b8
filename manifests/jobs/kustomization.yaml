# The base with --frameworks=batch/job, and the webhook and rights that go with it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../base
- roles.yaml
patches:
- path: patches.yaml
