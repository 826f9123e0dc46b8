# A stand-in for the pod that the container hook creates. The label runner-pod names its parent,
# whose queue and room it uses.
apiVersion: v1
kind: Pod
metadata:
  name: linux-runner-a-workflow
  namespace: arc-runners
  labels:
    app: workflow
    runner-pod: linux-runner-a
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: job
      image: busybox:1.37
      command: [sleep, "3600"]
      resources:
        requests:
          cpu: 200m
