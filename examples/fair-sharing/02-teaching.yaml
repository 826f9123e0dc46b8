# Alone, teaching takes everything.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: teaching
  namespace: fair-sharing
spec:
  replicas: 6
  selector:
    matchLabels:
      app: teaching
  template:
    metadata:
      labels:
        app: teaching
        kueue.x-k8s.io/queue-name: teaching
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 100m
