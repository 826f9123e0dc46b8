{{- range $file := (.Files.Get "shared/kustomization.yaml" | fromYaml).resources }}
---
{{ $.Files.Get (print "shared/" $file) }}
{{- end }}
