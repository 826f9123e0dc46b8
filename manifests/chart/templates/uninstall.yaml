{{- /* Runs once the webhook is gone, so no pod can be gated behind its back. */ -}}
{{- define "podgate.uninstall" -}}
name: podgate-uninstall
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podgate.uninstall" 0 | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "podgate.uninstall" 0 | nindent 2 }}
rules:
- {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, patch]}
- {apiGroups: [podgate.dev], resources: [reservations], verbs: [override]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "podgate.uninstall" 1 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podgate-uninstall}
subjects:
- {kind: ServiceAccount, name: podgate-uninstall, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "podgate.uninstall" 2 | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  template:
    spec:
      serviceAccountName: podgate-uninstall
      restartPolicy: OnFailure
      {{- include "podgate.pod" . | nindent 6 }}
      containers:
      - {{ include "podgate.container" . | nindent 8 | trim }}
        args: [release, --all, --all-namespaces]
