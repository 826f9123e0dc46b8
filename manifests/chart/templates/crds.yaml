{{- /*
Helm never upgrades what is in a chart's folder crds, and Helm 4 applies it over Kueue's. As
templates, the CRDs would go on uninstalling, and every queue with them.
*/ -}}
{{- define "podgate.crdRules" -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [clusterqueues.kueue.x-k8s.io, cohorts.kueue.x-k8s.io, localqueues.kueue.x-k8s.io,
    resourceflavors.kueue.x-k8s.io, workloadpriorityclasses.kueue.x-k8s.io, preemptions.podgate.dev,
    queueusages.podgate.dev]
  verbs: [get, create, patch]
{{- end }}
{{- if not .Values.skipCRDs }}
{{- include "podgate.hook" (dict "root" . "name" "podgate-crds" "events" "pre-install,pre-upgrade"
  "rules" (include "podgate.crdRules" .) "args" (list "crds" "--apply")) }}
{{- end }}
