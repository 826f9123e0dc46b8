# Team A borrows another 100m.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: a2
  namespace: preemption-loop
  labels:
    kueue.x-k8s.io/queue-name: team-a
spec:
  replicas: 1
  selector:
    matchLabels:
      app: a2
  template:
    metadata:
      labels:
        app: a2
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
