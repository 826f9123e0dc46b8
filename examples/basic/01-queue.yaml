# An opted-in namespace with 300m of CPU and 1Gi of memory. Pods with no queue label use the
# LocalQueue named `default`.
apiVersion: v1
kind: Namespace
metadata:
  name: basic
  labels:
    podgate.dev/managed: "true"
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: basic-nodes
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: basic
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: basic-nodes
          resources:
            - name: cpu
              nominalQuota: 300m
            - name: memory
              nominalQuota: 1Gi
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: default
  namespace: basic
spec:
  clusterQueue: basic
