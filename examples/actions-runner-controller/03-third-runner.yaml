# Waits, although only 200m is in use: it would take the room of a workflow pod.
apiVersion: v1
kind: Pod
metadata:
  name: linux-runner-c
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
