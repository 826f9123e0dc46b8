{{- /* Runs once the webhook is gone, so no pod can be gated behind its back. */ -}}
{{- define "podgate.uninstallRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, patch]}
- {apiGroups: [podgate.dev], resources: [reservations], verbs: [override]}
{{- end }}
{{- include "podgate.hook" (dict "root" . "name" "podgate-uninstall" "events" "post-delete"
  "rules" (include "podgate.uninstallRules" .) "args" (list "release" "--all" "--all-namespaces")) }}
