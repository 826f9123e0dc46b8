# Four replicas run: two on the queue's own quota and two on borrowed quota. The fifth waits.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
  namespace: borrowing
spec:
  replicas: 5
  selector:
    matchLabels:
      app: reports
  template:
    metadata:
      labels:
        app: reports
        kueue.x-k8s.io/queue-name: reports
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 100m
