# A queue in which a pod may evict pods of a lower priority. A WorkloadPriorityClass ranks pods in
# the queue and leaves the scheduler's priorities alone.
apiVersion: v1
kind: Namespace
metadata:
  name: priority
  labels:
    podgate.dev/managed: "true"
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: priority-nodes
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: priority
spec:
  namespaceSelector: {}
  preemption:
    withinClusterQueue: LowerPriority
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: priority-nodes
          resources:
            - name: cpu
              nominalQuota: 300m
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: main
  namespace: priority
spec:
  clusterQueue: priority
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata:
  name: urgent
value: 1000
