# Three replicas run. The fourth waits, and its annotation podgate.dev/waiting says why.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: basic
spec:
  replicas: 4
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
