# Goes to the front of the line, and waits for a running job to end.
apiVersion: v1
kind: Pod
metadata:
  name: automation-job-43
  namespace: awx-jobs
  labels:
    app: urgent-playbook
    ansible-awx-job-id: "43"
    kueue.x-k8s.io/queue-name: automation
    kueue.x-k8s.io/priority-class: incident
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
