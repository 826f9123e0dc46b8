{{/* As JSON, the `group/resource` of each kind of owner that is turned on. */}}
{{- define "podgate.readKinds" -}}
{{- $names := include "podgate.frameworks" . | splitList "," }}
{{- $kinds := dict
  "batch/job" (list "batch/cronjobs")
  "jobset.x-k8s.io/jobset" (list "jobset.x-k8s.io/jobsets")
  "kubeflow.org/jaxjob" (list "kubeflow.org/jaxjobs")
  "kubeflow.org/mpijob" (list "kubeflow.org/mpijobs")
  "kubeflow.org/paddlejob" (list "kubeflow.org/paddlejobs")
  "kubeflow.org/pytorchjob" (list "kubeflow.org/pytorchjobs")
  "kubeflow.org/tfjob" (list "kubeflow.org/tfjobs")
  "kubeflow.org/xgboostjob" (list "kubeflow.org/xgboostjobs")
  "leaderworkerset.x-k8s.io/leaderworkerset" (list "leaderworkerset.x-k8s.io/leaderworkersets")
  "ray.io/raycluster" (list "ray.io/rayclusters")
  "ray.io/rayjob" (list "ray.io/rayjobs" "ray.io/rayclusters")
  "ray.io/rayservice" (list "ray.io/rayservices" "ray.io/rayclusters")
  "scheduling.volcano.sh/podgroup" (list "scheduling.volcano.sh/podgroups")
  "scheduling.x-k8s.io/podgroup" (list "scheduling.x-k8s.io/podgroups")
  "sparkoperator.k8s.io/sparkapplication" (list "sparkoperator.k8s.io/sparkapplications")
  "trainer.kubeflow.org/trainjob" (list "trainer.kubeflow.org/trainjobs" "jobset.x-k8s.io/jobsets")
  "workload.codeflare.dev/appwrapper" (list "workload.codeflare.dev/appwrappers")
  "DaemonSet.v1.apps" (list "apps/daemonsets")
}}
{{- $read := list }}
{{- range $name, $resources := $kinds }}
{{- if or (has $name $names) (has "all" $names) }}
{{- $read = concat $read $resources }}
{{- end }}
{{- end }}
{{- range dig "integrations" "kinds" list .Values.config }}
{{- $read = append $read (include "podgate.resourceOf" .) }}
{{- end }}
{{- uniq $read | toJson }}
{{- end }}

{{/* The `group/resource` of a description. */}}
{{- define "podgate.resourceOf" -}}
{{- $parts := splitn "." 3 .kind }}
{{- $parts._2 }}/{{ .resource | default (print (lower $parts._0) "s") }}
{{- end }}

{{/* As JSON, those of them beside Jobs that podgate suspends, each with its version. */}}
{{- define "podgate.suspendedKinds" -}}
{{- $versions := dict
  "jobset.x-k8s.io/jobsets" "v1alpha2"
  "kubeflow.org/jaxjobs" "v1"
  "kubeflow.org/mpijobs" "v2beta1"
  "kubeflow.org/paddlejobs" "v1"
  "kubeflow.org/pytorchjobs" "v1"
  "kubeflow.org/tfjobs" "v1"
  "kubeflow.org/xgboostjobs" "v1"
  "ray.io/rayclusters" "v1"
  "ray.io/rayjobs" "v1"
  "sparkoperator.k8s.io/sparkapplications" "v1beta2"
  "trainer.kubeflow.org/trainjobs" "v1alpha1"
}}
{{- range dig "integrations" "kinds" list .Values.config }}
{{- $_ := set $versions (include "podgate.resourceOf" .) (.suspend | empty | ternary "" (splitn "." 3 .kind)._1) }}
{{- end }}
{{- $suspended := dict }}
{{- range include "podgate.readKinds" . | fromJsonArray }}
{{- if get $versions . }}
{{- $_ := set $suspended . (get $versions .) }}
{{- end }}
{{- end }}
{{- toJson $suspended }}
{{- end }}

{{/* Takes the root and a text, and adds a rule for each of those kinds where a comment asks for it. */}}
{{- define "podgate.withKinds" -}}
{{- $text := last . }}
{{- range $kind, $_ := include "podgate.suspendedKinds" (first .) | fromJson }}
{{- $text = regexReplaceAll "(?m)^( *)# Each other kind of job: \\{(.*)$" $text (printf "${1}- {apiGroups: [%s], resources: [%s], ${2}\n${0}" (dir $kind) (base $kind)) }}
{{- end }}
{{- $text }}
{{- end }}
