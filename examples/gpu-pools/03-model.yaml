# Takes back two reserved GPUs. One worker is evicted, and its successor runs on spot.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: model
  namespace: gpu-pools
spec:
  replicas: 2
  selector:
    matchLabels:
      app: model
  template:
    metadata:
      labels:
        app: model
        kueue.x-k8s.io/queue-name: serving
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
              nvidia.com/gpu: 1
