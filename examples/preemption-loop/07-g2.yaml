# The owner wants another 100m: one more eviction, and then quiet.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: g2
  namespace: preemption-loop
  labels:
    kueue.x-k8s.io/queue-name: important
spec:
  replicas: 1
  selector:
    matchLabels:
      app: g2
  template:
    metadata:
      labels:
        app: g2
        kueue.x-k8s.io/queue-name: important
    spec:
      priorityClassName: loop-high
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 100m
