{{/* The metadata of a namespaced object. Names are fixed: a cluster has one podgate. */}}
{{- define "podgate.metadata" -}}
name: podgate
namespace: {{ .Release.Namespace | quote }}
labels:
  app.kubernetes.io/name: podgate
{{- end }}

{{/*
Where and as whom a pod runs. It meets the restricted Pod Security level. The image names a user,
and the pod none, so that OpenShift can assign its own.
*/}}
{{- define "podgate.pod" -}}
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
enableServiceLinks: false
nodeSelector:
  {{- toYaml (merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector) | nindent 2 }}
{{- with .Values.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "podgate.container" -}}
name: podgate
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{- define "podgate.webhook" -}}
admissionReviewVersions: [v1]
failurePolicy: Fail
sideEffects: None
timeoutSeconds: 10
clientConfig:
  service:
    name: podgate
    namespace: {{ .Release.Namespace | quote }}
    path: /mutate
  {{- with .Values.tls.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
{{- end }}

{{- define "podgate.optedIn" -}}
reinvocationPolicy: IfNeeded
namespaceSelector:
  matchLabels: {podgate.dev/managed: "true"}
  matchExpressions:
  - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ .Release.Namespace | quote }}]}
{{- end }}

{{/* The names that are turned on, in the values or in the configuration file, with commas. */}}
{{- define "podgate.frameworks" -}}
{{- $file := .Values.config.integrations | default dict -}}
{{- concat (.Values.frameworks | default list) ($file.frameworks | default list) ($file.externalFrameworks | default list) | uniq | join "," -}}
{{- end }}

{{- define "podgate.suspendsJobs" -}}
{{- $names := include "podgate.frameworks" . | splitList "," -}}
{{- if or (has "batch/job" $names) (has "all" $names) }}true{{ end -}}
{{- end }}
