{{- $read := include "podgate.readKinds" . | fromJsonArray }}
{{- $suspended := include "podgate.suspendedKinds" . | fromJson }}
{{- if or $read (include "podgate.frameworks" .) }}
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
{{- with $read }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-frameworks
  labels:
    app.kubernetes.io/name: podgate
    podgate.dev/aggregate-to-owners: "true"
rules:
{{- range . }}
- {apiGroups: [{{ dir . }}], resources: [{{ base . }}], verbs: [get]}
{{- end }}
{{- end }}
{{- $roles := list "podgate-owners" }}
{{- if or $suspended (include "podgate.suspendsJobs" .) }}
{{- $roles = append $roles "podgate-jobs" }}
---
# The admission policy holds these patches to spec.suspend and podgate's own annotations.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-jobs
  labels:
    app.kubernetes.io/name: podgate
rules:
{{- if include "podgate.suspendsJobs" . }}
- {apiGroups: [batch], resources: [jobs], verbs: [patch]}
{{- end }}
{{- range $kind, $_ := $suspended }}
- {apiGroups: [{{ dir $kind }}], resources: [{{ base $kind }}], verbs: [list, watch, patch]}
{{- end }}
{{- if $suspended }}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
{{- end }}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
{{- end }}
{{- range $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ . }}
  labels:
    app.kubernetes.io/name: podgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ . }}}
subjects:
- {kind: ServiceAccount, name: podgate, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
