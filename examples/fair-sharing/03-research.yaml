# Research evicts four of those pods, which makes the weighted shares equal.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: research
  namespace: fair-sharing
spec:
  replicas: 6
  selector:
    matchLabels:
      app: research
  template:
    metadata:
      labels:
        app: research
        kueue.x-k8s.io/queue-name: research
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 100m
