# Needs the Prometheus Operator's CRDs. Grafana's sidecar finds the dashboard by its label.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: podgate-system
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
