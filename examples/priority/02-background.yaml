# Fills the queue, at priority 0.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: background
  namespace: priority
spec:
  replicas: 3
  selector:
    matchLabels:
      app: background
  template:
    metadata:
      labels:
        app: background
        kueue.x-k8s.io/queue-name: main
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 100m
