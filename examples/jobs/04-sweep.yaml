# This one goes pod by pod: two run and two wait.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  namespace: jobs
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    podgate.dev/gang: "false"
spec:
  suspend: true
  parallelism: 4
  completions: 4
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
