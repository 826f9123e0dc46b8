# The CRDs are not part of this base, so `kubectl delete -k` never deletes a queue.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- podgate.yaml
- ../chart/shared
