# Another gang of three. There is room for two, so none starts, and it holds nothing.
apiVersion: batch/v1
kind: Job
metadata:
  name: tune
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
        app: tune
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
