{{- $monitoring := .Values.monitoring | default dict }}
{{- if $monitoring.enabled }}
{{- $added := dict "namespace" .Release.Namespace "labels" ($monitoring.labels | default dict) }}
{{- range $file := (.Files.Get "monitoring/kustomization.yaml" | fromYaml).resources }}
---
{{ merge ($.Files.Get (print "monitoring/" $file) | fromYaml) (dict "metadata" $added) | toYaml }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: podgate-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml (merge (dict "grafana_dashboard" "1") $added.labels) | nindent 4 }}
data:
  podgate.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
