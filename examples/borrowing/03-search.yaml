# One replica fits in what search has kept. The other evicts one borrower.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  namespace: borrowing
spec:
  replicas: 2
  selector:
    matchLabels:
      app: search
  template:
    metadata:
      labels:
        app: search
        kueue.x-k8s.io/queue-name: search
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 100m
