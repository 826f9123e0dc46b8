# Two queues in one cohort. Search lends at most 200m of its 300m, and takes it back when it needs
# it.
apiVersion: v1
kind: Namespace
metadata:
  name: borrowing
  labels:
    podgate.dev/managed: "true"
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: borrowing-nodes
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: search
spec:
  namespaceSelector: {}
  cohortName: engineering
  preemption:
    reclaimWithinCohort: Any
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: borrowing-nodes
          resources:
            - name: cpu
              nominalQuota: 300m
              lendingLimit: 200m
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: reports
spec:
  namespaceSelector: {}
  cohortName: engineering
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: borrowing-nodes
          resources:
            - name: cpu
              nominalQuota: 200m
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: search
  namespace: borrowing
spec:
  clusterQueue: search
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: reports
  namespace: borrowing
spec:
  clusterQueue: reports
