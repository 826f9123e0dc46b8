# Two queues share 600m that neither owns, by weights of two to one. Needs `podgate run --fair-
# sharing`.
apiVersion: v1
kind: Namespace
metadata:
  name: fair-sharing
  labels:
    podgate.dev/managed: "true"
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: lab-nodes
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata:
  name: lab
spec:
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: lab-nodes
          resources:
            - name: cpu
              nominalQuota: 600m
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: research
spec:
  namespaceSelector: {}
  cohortName: lab
  fairSharing:
    weight: 2
  preemption:
    reclaimWithinCohort: Any
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: lab-nodes
          resources:
            - name: cpu
              nominalQuota: 0
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: teaching
spec:
  namespaceSelector: {}
  cohortName: lab
  fairSharing:
    weight: 1
  preemption:
    reclaimWithinCohort: Any
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: lab-nodes
          resources:
            - name: cpu
              nominalQuota: 0
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: research
  namespace: fair-sharing
spec:
  clusterQueue: research
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: teaching
  namespace: fair-sharing
spec:
  clusterQueue: teaching
