# Insists on an on-demand node, so it waits although there is spot quota.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: database
  namespace: flavors
spec:
  replicas: 1
  selector:
    matchLabels:
      app: database
  template:
    metadata:
      labels:
        app: database
        kueue.x-k8s.io/queue-name: compute
    spec:
      nodeSelector:
        example.com/capacity: on-demand
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 100m
