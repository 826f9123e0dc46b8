# Evicts two background pods, and starts when they have stopped.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hotfix
  namespace: priority
spec:
  replicas: 1
  selector:
    matchLabels:
      app: hotfix
  template:
    metadata:
      labels:
        app: hotfix
        kueue.x-k8s.io/queue-name: main
        kueue.x-k8s.io/priority-class: urgent
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 200m
