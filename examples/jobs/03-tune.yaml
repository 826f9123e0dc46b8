# There is room for two of its three pods, so it stays suspended. It has no pods and holds nothing.
apiVersion: batch/v1
kind: Job
metadata:
  name: tune
  namespace: jobs
  labels:
    kueue.x-k8s.io/queue-name: batch
spec:
  suspend: true
  parallelism: 3
  completions: 3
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
