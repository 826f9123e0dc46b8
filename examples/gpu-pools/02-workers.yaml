# Two workers borrow the idle reserved pool, and the third runs on spot.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: workers
  namespace: gpu-pools
spec:
  replicas: 3
  selector:
    matchLabels:
      app: workers
  template:
    metadata:
      labels:
        app: workers
        kueue.x-k8s.io/queue-name: training
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 100m
            limits:
              nvidia.com/gpu: 4
