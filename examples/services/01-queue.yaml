# When a rollout finds this queue full, an old replica is evicted to make room for the new one.
apiVersion: v1
kind: Namespace
metadata:
  name: services
  labels:
    podgate.dev/managed: "true"
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: services-nodes
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: services
  annotations:
    podgate.dev/rollout: Swap
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: services-nodes
          resources:
            - name: cpu
              nominalQuota: 200m
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: default
  namespace: services
spec:
  clusterQueue: services
