# Stand-ins for the pods that AWX creates. Nothing would recreate them, so they are never evicted.
apiVersion: v1
kind: Pod
metadata:
  name: automation-job-41
  namespace: awx-jobs
  labels:
    app: playbook
    ansible-awx-job-id: "41"
    kueue.x-k8s.io/queue-name: automation
  annotations:
    podgate.dev/preemptible: "false"
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: worker
      image: busybox:1.37
      command: [sleep, "3600"]
      resources:
        requests:
          cpu: 250m
          memory: 100Mi
---
apiVersion: v1
kind: Pod
metadata:
  name: automation-job-42
  namespace: awx-jobs
  labels:
    app: playbook
    ansible-awx-job-id: "42"
    kueue.x-k8s.io/queue-name: automation
  annotations:
    podgate.dev/preemptible: "false"
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: worker
      image: busybox:1.37
      command: [sleep, "3600"]
      resources:
        requests:
          cpu: 250m
          memory: 100Mi
