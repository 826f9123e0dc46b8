# It takes the place of train, which is suspended again and spends none of its retries.
# podgate suspends a new Job by itself, so this one need not say so.
apiVersion: batch/v1
kind: Job
metadata:
  name: urgent
  namespace: jobs
  labels:
    kueue.x-k8s.io/queue-name: batch
    kueue.x-k8s.io/priority-class: jobs-urgent
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels:
        app: urgent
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
