{{- $names := include "podgate.frameworks" . | splitList "," | compact }}
{{- if $names }}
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
# Every ClusterRole with this label adds to the owners that podgate may read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-owners
  labels:
    app.kubernetes.io/name: podgate
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {podgate.dev/aggregate-to-owners: "true"}
{{- with $read }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-frameworks
  labels:
    app.kubernetes.io/name: podgate
    podgate.dev/aggregate-to-owners: "true"
rules:
{{- range uniq . }}
- {apiGroups: [{{ dir . }}], resources: [{{ base . }}], verbs: [get]}
{{- end }}
{{- end }}
{{- $roles := list "podgate-owners" }}
{{- if include "podgate.suspendsJobs" . }}
{{- $roles = append $roles "podgate-jobs" }}
---
# The admission policy holds these patches to spec.suspend and podgate's own annotations.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-jobs
  labels:
    app.kubernetes.io/name: podgate
rules:
- {apiGroups: [batch], resources: [jobs], verbs: [patch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
{{- end }}
{{- range $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ . }}
  labels:
    app.kubernetes.io/name: podgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ . }}}
subjects:
- {kind: ServiceAccount, name: podgate, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
