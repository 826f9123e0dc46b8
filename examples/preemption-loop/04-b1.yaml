# Team B borrows 50m.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: b1
  namespace: preemption-loop
  labels:
    kueue.x-k8s.io/queue-name: team-b
spec:
  replicas: 1
  selector:
    matchLabels:
      app: b1
  template:
    metadata:
      labels:
        app: b1
        kueue.x-k8s.io/queue-name: team-b
    spec:
      priorityClassName: loop-low
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 50m
