# Room for five pods of 100m. Run podgate with --frameworks=batch/job.
apiVersion: v1
kind: Namespace
metadata:
  name: jobs
  labels:
    podgate.dev/managed: "true"
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: jobs-nodes
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: batch
spec:
  namespaceSelector: {}
  preemption:
    withinClusterQueue: LowerPriority
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: jobs-nodes
          resources:
            - name: cpu
              nominalQuota: 500m
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: batch
  namespace: jobs
spec:
  clusterQueue: batch
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata:
  name: jobs-urgent
value: 100
