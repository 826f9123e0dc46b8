{{/*
A Job that runs podgate at some events of a release, with an account of its own. It takes a dict of
`root`, `name`, `events`, `rules` and `args`.
*/}}
{{- define "podgate.hook" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podgate.hookMetadata" (list . 0) | nindent 2 }}
  namespace: {{ .root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "podgate.hookMetadata" (list . 0) | nindent 2 }}
rules:
{{ .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "podgate.hookMetadata" (list . 1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .name }}}
subjects:
- {kind: ServiceAccount, name: {{ .name }}, namespace: {{ .root.Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "podgate.hookMetadata" (list . 2) | nindent 2 }}
  namespace: {{ .root.Release.Namespace | quote }}
spec:
  template:
    spec:
      serviceAccountName: {{ .name }}
      restartPolicy: OnFailure
      {{- include "podgate.pod" .root | nindent 6 }}
      containers:
      - {{ include "podgate.container" .root | nindent 8 | trim }}
        args: {{ toJson .args }}
{{- end }}

{{- define "podgate.hookMetadata" -}}
name: {{ (first .).name }}
annotations:
  helm.sh/hook: {{ (first .).events }}
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
