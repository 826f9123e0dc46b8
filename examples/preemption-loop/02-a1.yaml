# Team A borrows 100m.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: a1
  namespace: preemption-loop
  labels:
    kueue.x-k8s.io/queue-name: team-a
spec:
  replicas: 1
  selector:
    matchLabels:
      app: a1
  template:
    metadata:
      labels:
        app: a1
        kueue.x-k8s.io/queue-name: team-a
    spec:
      priorityClassName: loop-low
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 100m
