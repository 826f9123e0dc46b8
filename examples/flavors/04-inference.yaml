# One replica gets the GPU and the toleration for its node. The other waits.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
  namespace: flavors
spec:
  replicas: 2
  selector:
    matchLabels:
      app: inference
  template:
    metadata:
      labels:
        app: inference
        kueue.x-k8s.io/queue-name: accelerated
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
