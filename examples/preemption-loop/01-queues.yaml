# All the quota belongs to one cohort. Two teams borrow it while the queue `important` is idle.
#
#   root
#   ├── guaranteed (300m)
#   │   └── important   may evict borrowers of a lower priority
#   ├── team-a
#   └── team-b
#
# A controller that forgets whom it freed quota for gives it to the victim's replacement, and then
# has to evict again.
apiVersion: v1
kind: Namespace
metadata:
  name: preemption-loop
  labels:
    podgate.dev/managed: "true"
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: loop-low
value: 70
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: loop-high
value: 102
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ResourceFlavor
metadata:
  name: loop-nodes
---
apiVersion: kueue.x-k8s.io/v1alpha1
kind: Cohort
metadata:
  name: root
---
apiVersion: kueue.x-k8s.io/v1alpha1
kind: Cohort
metadata:
  name: guaranteed
spec:
  parent: root
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: loop-nodes
          resources:
            - name: cpu
              nominalQuota: 300m
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata:
  name: important
spec:
  namespaceSelector: {}
  cohort: guaranteed
  preemption:
    withinClusterQueue: Never
    reclaimWithinCohort: LowerPriority
    borrowWithinCohort:
      policy: LowerPriority
      maxPriorityThreshold: 100
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: loop-nodes
          resources:
            - name: cpu
              nominalQuota: 0
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata:
  name: team-a
spec:
  namespaceSelector: {}
  cohort: root
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: loop-nodes
          resources:
            - name: cpu
              nominalQuota: 0
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata:
  name: team-b
spec:
  namespaceSelector: {}
  cohort: root
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: loop-nodes
          resources:
            - name: cpu
              nominalQuota: 0
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: LocalQueue
metadata:
  name: important
  namespace: preemption-loop
spec:
  clusterQueue: important
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: LocalQueue
metadata:
  name: team-a
  namespace: preemption-loop
spec:
  clusterQueue: team-a
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: LocalQueue
metadata:
  name: team-b
  namespace: preemption-loop
spec:
  clusterQueue: team-b
