image:
  # No image is published. Build one from the Dockerfile, push it, and name it here.
  repository: localhost/podgate
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Every replica serves the webhook; one decides.
replicas: 2

# The kinds of owner to read labels from, such as [batch/job] or [all]. Jobs of those kinds are queued
# whole. This also grants the rights that they need, which the same flag in extraArgs would not.
frameworks: []
fairSharing: false
# A pod without a queue waits, where it would run uncharged.
requireQueue: false
# More flags for `podgate run`, such as --budget-patience=10m.
extraArgs: []
# The contents of the --config file.
config: {}

resources:
  requests:
    cpu: 100m
    memory: 64Mi
  limits:
    memory: 1Gi
nodeSelector: {}
tolerations: []
podAnnotations: {}

# Leaves out the hook that runs `podgate crds --apply`.
skipCRDs: false

# A ServiceMonitor, alert rules and a Grafana dashboard. They need the Prometheus Operator.
monitoring:
  enabled: false
  # kube-prometheus-stack selects them by `release: ITS-RELEASE-NAME`.
  labels: {}

tls:
  # A kubernetes.io/tls Secret to serve. If empty, podgate makes and renews its own certificate.
  secretName: ""
  # With secretName: the PEM certificates that API servers must trust...
  caBundle: ""
  # ...or the cert-manager Certificate, in this namespace, whose CA is injected.
  certManagerCertificate: ""
