{{- if ne (empty .Values.tls.secretName) (empty (or .Values.tls.caBundle .Values.tls.certManagerCertificate)) }}
{{- fail "set tls.secretName together with either tls.caBundle or tls.certManagerCertificate, or none of them" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "podgate.metadata" . | nindent 2 }}
spec:
  selector: {app.kubernetes.io/name: podgate}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: admin, port: 8080, targetPort: admin}
{{- if not .Values.tls.secretName }}
---
# podgate fills it in. It is listed here so that uninstalling removes it.
apiVersion: v1
kind: Secret
metadata:
  name: podgate-webhook-tls
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: podgate
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podgate
  labels:
    app.kubernetes.io/name: podgate
  annotations:
    # AKS would add to each namespaceSelector, and the next upgrade would conflict with that.
    admissions.enforcer/disabled: "true"
    {{- with .Values.tls.certManagerCertificate }}
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ . }}
    {{- end }}
webhooks:
- name: pods.podgate.dev
  {{- include "podgate.webhook" . | nindent 2 }}
  {{- include "podgate.optedIn" . | nindent 2 }}
  rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
# The dry run of a labelled Lease shows whether API servers can reach the webhook.
- name: probe.podgate.dev
  {{- include "podgate.webhook" . | nindent 2 }}
  rules:
  - {operations: [CREATE], apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases]}
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
  objectSelector:
    matchLabels: {podgate.dev/probe: "true"}
{{- $suspended := include "podgate.suspendedKinds" . | fromJson }}
{{- if or $suspended (include "podgate.suspendsJobs" .) }}
# The pods' gate is what guards the quota, so a Job may pass while podgate is down.
- name: jobs.podgate.dev
  {{- merge (dict "failurePolicy" "Ignore" "timeoutSeconds" 5) (include "podgate.webhook" . | fromYaml) | toYaml | nindent 2 }}
  {{- include "podgate.optedIn" . | nindent 2 }}
  rules:
  {{- if include "podgate.suspendsJobs" . }}
  - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
  {{- end }}
  {{- range $kind, $version := $suspended }}
  - {operations: [CREATE, UPDATE], apiGroups: [{{ dir $kind }}], apiVersions: [{{ $version }}], resources: [{{ base $kind }}]}
  {{- end }}
  matchConditions:
  - name: new-or-taken-over
    expression: >-
      request.operation == 'CREATE' || (object.spec.?runPolicy.orValue(object.spec).?suspend !=
      oldObject.spec.?runPolicy.orValue(oldObject.spec).?suspend &&
      object.metadata.?annotations['podgate.dev/suspended'].hasValue() &&
      object.metadata.?annotations['podgate.dev/reservation'] ==
      oldObject.metadata.?annotations['podgate.dev/reservation'])
{{- end }}
