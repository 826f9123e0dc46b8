apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: podgate
  labels:
    app.kubernetes.io/name: podgate
value: 1000000000
description: For podgate itself. While it is down, no pod can be created in an opted-in namespace.
