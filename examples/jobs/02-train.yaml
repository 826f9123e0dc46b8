# A gang: its three pods start together.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: jobs
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    podgate.dev/gang: "true"
spec:
  parallelism: 3
  completions: 3
  # An eviction does not count against backoffLimit.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
  template:
    metadata:
      labels:
        app: train
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "3600"]
          resources:
            requests:
              cpu: 100m
