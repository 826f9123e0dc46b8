# Two replicas run on on-demand nodes, and the third on a spot node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: workers
  namespace: flavors
spec:
  replicas: 3
  selector:
    matchLabels:
      app: workers
  template:
    metadata:
      labels:
        app: workers
        kueue.x-k8s.io/queue-name: compute
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 100m
