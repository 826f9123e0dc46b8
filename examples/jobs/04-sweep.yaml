# An ordinary Job goes pod by pod: two run and two wait.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  namespace: jobs
  labels:
    kueue.x-k8s.io/queue-name: batch
spec:
  parallelism: 4
  completions: 4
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
        app: sweep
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
