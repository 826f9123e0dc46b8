# Objects that no setting changes. The chart and the kustomize base both take them from here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- policy.yaml
- priority-class.yaml
- roles.yaml
