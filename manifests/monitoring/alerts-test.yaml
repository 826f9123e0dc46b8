# Run by check.sh. Each alert must stay quiet in a near miss, and then fire.
rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - series: up{job="podgate",pod="a"}
        values: 1x10 0x30
      - series: up{job="podgate",pod="b"}
        values: 1x20 0x20
    alert_rule_test:
      - {alertname: PodgateDown, eval_time: 18m}
      - alertname: PodgateDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No podgate replica answers, so pods cannot be created in opted-in namespaces.
  - interval: 1m
    input_series:
      - series: podgate_deciding{pod="a"}
        values: 1x10 0x30
      - series: podgate_deciding{pod="b"}
        values: 0x10 1x9 0x20
      - series: podgate_kueue_detected
        values: 0x40
    alert_rule_test:
      - {alertname: PodgateNotDeciding, eval_time: 18m}
      - alertname: PodgateNotDeciding
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No podgate replica decides, so new pods stay gated.
  - interval: 1m
    input_series:
      - series: podgate_waiting_pods{reason="KueueRunning"}
        values: 0x10 1x30
    alert_rule_test:
      - {alertname: PodgateKueueRunning, eval_time: 11m}
      - alertname: PodgateKueueRunning
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Pods wait because Kueue runs and is not kept apart from podgate.
  - interval: 1m
    input_series:
      - series: podgate_certificate_expiry_timestamp_seconds{certificate="serving"}
        values: 260400x60
      - series: podgate_certificate_expiry_timestamp_seconds{certificate="ca"}
        values: 9000000x60
    alert_rule_test:
      - {alertname: PodgateCertificateExpiring, eval_time: 19m}
      - alertname: PodgateCertificateExpiring
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, certificate: serving}
            exp_annotations:
              summary: The webhook's serving certificate expires within three days.
  - interval: 1m
    input_series:
      - series: podgate_requests_total{outcome="done"}
        values: 0+100x60
      - series: podgate_requests_total{outcome="unknown"}
        values: 0+1x20 70+50x39
    alert_rule_test:
      - {alertname: PodgateRequestsFailing, eval_time: 20m}
      - alertname: PodgateRequestsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than a tenth of podgate's writes time out or are throttled.
  - interval: 1m
    input_series:
      - series: podgate_waiting_pods{reason="ReleaseRefused"}
        values: 0x15 2x30
      - series: podgate_waiting_pods{reason="InsufficientQuota"}
        values: 9x45
    alert_rule_test:
      - {alertname: PodgateReleasesRefused, eval_time: 20m}
      - alertname: PodgateReleasesRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Pods fit their quota, but something refuses the removal of their gate.
  - interval: 1m
    input_series:
      - series: podgate_waiting_pods{reason="RolloutDeadlock"}
        values: 0x15 1x30
      - series: podgate_waiting_pods{reason="InsufficientQuota"}
        values: 9x45
    alert_rule_test:
      - {alertname: PodgateDeadlock, eval_time: 20m}
      - alertname: PodgateDeadlock
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, reason: RolloutDeadlock}
            exp_annotations:
              summary: Pods wait for quota that only their own start would free (RolloutDeadlock).
  - interval: 1m
    input_series:
      - series: podgate_cluster_queue_active{cluster_queue="ci"}
        values: 0x45
      - series: podgate_cluster_queue_pending_pods{cluster_queue="ci"}
        values: 0x20 3x24
    alert_rule_test:
      - {alertname: PodgateQueueInactive, eval_time: 20m}
      - alertname: PodgateQueueInactive
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, cluster_queue: ci}
            exp_annotations:
              summary: ClusterQueue ci is inactive and has pods waiting.
  - interval: 1m
    input_series:
      - series: podgate_cluster_queue_oldest_wait_seconds{cluster_queue="ci"}
        values: 0+60x80
    alert_rule_test:
      - {alertname: PodgateLongWait, eval_time: 60m}
      - alertname: PodgateLongWait
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: info, cluster_queue: ci}
            exp_annotations:
              summary: A pod has waited for over an hour in ClusterQueue ci.
  - interval: 1m
    input_series:
      - series: podgate_unschedulable_pods
        values: 1x10 0x5 1x30
    alert_rule_test:
      - {alertname: PodgateUnschedulablePods, eval_time: 20m}
      - alertname: PodgateUnschedulablePods
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Released pods hold quota but fit no node.
  - interval: 1m
    input_series:
      - series: podgate_evictions_total{cluster_queue="ci",reason="InClusterQueue"}
        values: 0 100x39 105+5x50
    alert_rule_test:
      - {alertname: PodgateSustainedEvictions, eval_time: 35m}
      - alertname: PodgateSustainedEvictions
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: info, cluster_queue: ci}
            exp_annotations:
              summary: ClusterQueue ci has been losing pods to evictions for half an hour.
  - interval: 1m
    input_series:
      - series: podgate_drift_mended_total{kind="Pod"}
        values: 0 4x39 5+1x50
    alert_rule_test:
      - {alertname: PodgateDrift, eval_time: 35m}
      - alertname: PodgateDrift
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Pod}
            exp_annotations:
              summary: The watch on Pod keeps missing changes.

  - name: one burst of displaced claimants is no loop
    interval: 1m
    input_series:
      - series: podgate_claimants_displaced_total
        values: 0 20x39 20+2x50
    alert_rule_test:
      - {alertname: PodgatePreemptionLoop, eval_time: 11m}
      - alertname: PodgatePreemptionLoop
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Pods keep being preempted soon after they have preempted others.

  - name: every rebuild is reported
    interval: 1m
    input_series:
      - series: podgate_tree_rebuilds_total
        values: 0x9 1x20
    alert_rule_test:
      - {alertname: PodgateTreeRebuilt, eval_time: 5m}
      - alertname: PodgateTreeRebuilt
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: podgate found its books inconsistent, and rebuilt a quota tree.

  - name: one failed look is no broken webhook
    interval: 1m
    input_series:
      - series: podgate_admission_fault{part="webhook"}
        values: 0 1 0x8 1x10
    alert_rule_test:
      - {alertname: PodgateAdmissionBroken, eval_time: 2m}
      - alertname: PodgateAdmissionBroken
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, part: webhook}
            exp_annotations:
              summary: podgate's webhook is missing, unreachable or not trusted.

  - name: a replica may wait for a while
    interval: 1m
    input_series:
      - series: podgate_cluster_queue_missing_replicas{cluster_queue="a"}
        values: 1x10 0 1x20
    alert_rule_test:
      - {alertname: PodgateReplicasMissing, eval_time: 20m}
      - alertname: PodgateReplicasMissing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, cluster_queue: a}
            exp_annotations:
              summary: A service in ClusterQueue a cannot get its replicas.

  - name: a queue may be made again
    interval: 1m
    input_series:
      - series: podgate_waiting_pods{reason="LocalQueueNotFound"}
        values: 9x2 0x7 9x20
    alert_rule_test:
      - {alertname: PodgateQueueMissing, eval_time: 12m}
      - alertname: PodgateQueueMissing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, reason: LocalQueueNotFound}
            exp_annotations:
              summary: Pods wait for a queue that is missing or inactive (LocalQueueNotFound).

  - name: every overridden budget is reported
    interval: 1m
    input_series:
      - series: podgate_budget_overrides_total
        values: 0x9 1x20
    alert_rule_test:
      - {alertname: PodgateBudgetOverridden, eval_time: 5m}
      - alertname: PodgateBudgetOverridden
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A pod was deleted against its disruption budget, to give borrowed quota back.

  - name: an overdraft may pass by itself
    interval: 1m
    input_series:
      - series: podgate_overdraft{kind="Cohort",name="all"}
        values: 2x10 0 2x20
    alert_rule_test:
      - {alertname: PodgateOverdrawn, eval_time: 20m}
      - alertname: PodgateOverdrawn
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Cohort, name: all}
            exp_annotations:
              summary: The Cohort all is past its limit, so nothing new starts there.
