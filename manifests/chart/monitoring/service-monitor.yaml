apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: podgate
  labels:
    app.kubernetes.io/name: podgate
spec:
  # The alerts expect job="podgate", whatever the Service is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: podgate
  endpoints:
    - port: admin
      path: /metrics
      interval: 30s
