# The owner wants 50m back: one eviction.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: g1
  namespace: preemption-loop
  labels:
    kueue.x-k8s.io/queue-name: important
spec:
  replicas: 1
  selector:
    matchLabels:
      app: g1
  template:
    metadata:
      labels:
        app: g1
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
              cpu: 50m
