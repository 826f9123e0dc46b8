# The chart and manifests/monitoring both take these from here. Grafana's sidecar finds the
# dashboard by its label.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - alerts.yaml
  - service-monitor.yaml
configMapGenerator:
  - name: podgate-dashboard
    files:
      - podgate.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
