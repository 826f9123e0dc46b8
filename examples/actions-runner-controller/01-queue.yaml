# The runners' namespace, with room for two runners and their workflow pods.
apiVersion: v1
kind: Namespace
metadata:
  name: arc-runners
  labels:
    podgate.dev/managed: "true"
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: runner-nodes
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: ci
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: runner-nodes
          resources:
            - name: cpu
              nominalQuota: 600m
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: ci
  namespace: arc-runners
spec:
  clusterQueue: ci
