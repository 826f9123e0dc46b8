{{- /* Runs once the webhook is gone, so no pod can be gated behind its back. */ -}}
{{- define "podgate.uninstallRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, patch]}
# Each other kind of job: {verbs: [get, list, patch]}
- {apiGroups: [podgate.dev], resources: [reservations], verbs: [override]}
{{- end }}
{{- $args := list "release" "--all" "--all-namespaces" }}
{{- range dig "integrations" "kinds" list .Values.config }}
{{- if .suspend }}
{{- $args = append $args (print "--kind=" .kind) }}
{{- end }}
{{- end }}
{{- $rules := include "podgate.withKinds" (list . (include "podgate.uninstallRules" .)) }}
{{- include "podgate.hook" (dict "root" . "name" "podgate-uninstall" "events" "post-delete" "rules" $rules "args" $args) }}
