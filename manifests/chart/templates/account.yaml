apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podgate.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podgate.metadata" . | nindent 2 }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [podgate]
  verbs: [get, update]
{{- if not .Values.tls.secretName }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [podgate-webhook-tls]
  verbs: [get, list, watch, update]
{{- end }}
{{- range $kind := list "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: podgate
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    app.kubernetes.io/name: podgate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: podgate
subjects:
- kind: ServiceAccount
  name: podgate
  namespace: {{ $.Release.Namespace | quote }}
{{- end }}
---
# Logs, and the dry run with which `podgate check` tries the webhook.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podgate-on-call
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: podgate
rules:
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
---
# Renewals of the Lease do not queue behind other requests when the API server is saturated.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: podgate-leader-election
  labels:
    app.kubernetes.io/name: podgate
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 200
  distinguisherMethod:
    type: ByUser
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount:
        name: podgate
        namespace: {{ .Release.Namespace | quote }}
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      verbs: [get, create, update]
      namespaces: [{{ .Release.Namespace | quote }}]
