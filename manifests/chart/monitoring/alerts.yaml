# Each alert has an entry in docs/operations.md. `spec` alone is a plain Prometheus rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: podgate
  labels:
    app.kubernetes.io/name: podgate
spec:
  groups:
    - name: podgate
      rules:
        - alert: PodgateDown
          expr: absent(up{job="podgate"} == 1)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No podgate replica answers, so pods cannot be created in opted-in namespaces.
        - alert: PodgateNotDeciding
          expr: max(podgate_deciding) == 0 unless max(podgate_kueue_detected) == 1
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No podgate replica decides, so new pods stay gated.
        - alert: PodgateKueueRunning
          expr: max(podgate_waiting_pods{reason="KueueRunning"}) > 0
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: Pods wait because Kueue runs and is not kept apart from podgate.
        - alert: PodgateCertificateExpiring
          expr: min by (certificate) (podgate_certificate_expiry_timestamp_seconds) - time() < 3 * 86400
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The webhook's {{ $labels.certificate }} certificate expires within three days.
        - alert: PodgateRequestsFailing
          expr: |-
            sum(rate(podgate_requests_total{outcome="unknown"}[5m]))
            / sum(rate(podgate_requests_total[5m])) > 0.1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: More than a tenth of podgate's writes time out or are throttled.
        - alert: PodgateReleasesRefused
          expr: max(podgate_waiting_pods{reason="ReleaseRefused"}) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Pods fit their quota, but something refuses the removal of their gate.
        - alert: PodgateAdmissionBroken
          expr: min by (part) (podgate_admission_fault) == 1
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: podgate's {{ $labels.part }} is missing, unreachable or not trusted.
        - alert: PodgateReplicasMissing
          expr: max by (cluster_queue) (podgate_cluster_queue_missing_replicas) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A service in ClusterQueue {{ $labels.cluster_queue }} cannot get its replicas.
        - alert: PodgateQueueMissing
          expr: max by (reason) (podgate_waiting_pods{reason=~"LocalQueueNotFound|ClusterQueueNotFound|NamespaceNotSelected|QueueInactive"}) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Pods wait for a queue that is missing or inactive ({{ $labels.reason }}).
        - alert: PodgateBudgetOverridden
          expr: sum(increase(podgate_budget_overrides_total[1h])) > 0
          labels:
            severity: warning
          annotations:
            summary: A pod was deleted against its disruption budget, to give borrowed quota back.
        - alert: PodgateOverdrawn
          expr: max by (kind, name) (podgate_overdraft) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The {{ $labels.kind }} {{ $labels.name }} is past its limit, so nothing new starts there.
        - alert: PodgateDeadlock
          expr: max by (reason) (podgate_waiting_pods{reason=~"RolloutDeadlock|ParentDeadlock"}) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Pods wait for quota that only their own start would free ({{ $labels.reason }}).
        - alert: PodgateQueueInactive
          expr: |-
            max by (cluster_queue) (podgate_cluster_queue_active) == 0
            and max by (cluster_queue) (podgate_cluster_queue_pending_pods) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: ClusterQueue {{ $labels.cluster_queue }} is inactive and has pods waiting.
        - alert: PodgateLongWait
          expr: max by (cluster_queue) (podgate_cluster_queue_oldest_wait_seconds) > 3600
          for: 5m
          labels:
            severity: info
          annotations:
            summary: A pod has waited for over an hour in ClusterQueue {{ $labels.cluster_queue }}.
        - alert: PodgateUnschedulablePods
          expr: max(podgate_unschedulable_pods) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Released pods hold quota but fit no node.
        - alert: PodgateSustainedEvictions
          expr: sum by (cluster_queue) (increase(podgate_evictions_total[5m])) > 10
          for: 30m
          labels:
            severity: info
          annotations:
            summary: ClusterQueue {{ $labels.cluster_queue }} has been losing pods to evictions for half an hour.
        - alert: PodgatePreemptionLoop
          expr: sum(increase(podgate_claimants_displaced_total[10m])) > 5
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Pods keep being preempted soon after they have preempted others.
        - alert: PodgateTreeRebuilt
          expr: sum(increase(podgate_tree_rebuilds_total[1h])) > 0
          labels:
            severity: warning
          annotations:
            summary: podgate found its books inconsistent, and rebuilt a quota tree.
        - alert: PodgateDrift
          expr: sum by (kind) (increase(podgate_drift_mended_total[15m])) > 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: The watch on {{ $labels.kind }} keeps missing changes.
