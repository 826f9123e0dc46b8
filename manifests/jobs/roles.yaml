# Made from the chart by manifests/generate.sh. Do not edit.
---
# Every ClusterRole with this label adds to the owners that podgate may read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-owners
  labels:
    app.kubernetes.io/name: podgate
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {podgate.dev/aggregate-to-owners: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-frameworks
  labels:
    app.kubernetes.io/name: podgate
    podgate.dev/aggregate-to-owners: "true"
rules:
- {apiGroups: [batch], resources: [cronjobs], verbs: [get]}
---
# The admission policy holds these patches to spec.suspend and podgate's own annotations.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-jobs
  labels:
    app.kubernetes.io/name: podgate
rules:
- {apiGroups: [batch], resources: [jobs], verbs: [patch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podgate-owners
  labels:
    app.kubernetes.io/name: podgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podgate-owners}
subjects:
- {kind: ServiceAccount, name: podgate, namespace: "podgate-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podgate-jobs
  labels:
    app.kubernetes.io/name: podgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podgate-jobs}
subjects:
- {kind: ServiceAccount, name: podgate, namespace: "podgate-system"}
