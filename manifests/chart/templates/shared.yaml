{{- range $file := (.Files.Get "shared/kustomization.yaml" | fromYaml).resources }}
---
{{ include "podgate.withKinds" (list $ ($.Files.Get (print "shared/" $file))) }}
{{- end }}
