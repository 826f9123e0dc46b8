# Stand-ins for the pods that the controller creates. Each reserves room for its workflow pod, so
# two runners fill the queue.
apiVersion: v1
kind: Pod
metadata:
  name: linux-runner-a
  namespace: arc-runners
  labels:
    app: runner
    actions-ephemeral-runner: "True"
    actions.github.com/scale-set-name: linux
    kueue.x-k8s.io/queue-name: ci
  annotations:
    podgate.dev/reserve-for-children: cpu=200m
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: runner
      image: busybox:1.37
      command: [sleep, "3600"]
      resources:
        requests:
          cpu: 100m
---
apiVersion: v1
kind: Pod
metadata:
  name: linux-runner-b
  namespace: arc-runners
  labels:
    app: runner
    actions-ephemeral-runner: "True"
    actions.github.com/scale-set-name: linux
    kueue.x-k8s.io/queue-name: ci
  annotations:
    podgate.dev/reserve-for-children: cpu=200m
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: runner
      image: busybox:1.37
      command: [sleep, "3600"]
      resources:
        requests:
          cpu: 100m
