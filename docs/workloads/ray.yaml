# Four CPUs. The head and two workers start together, one more worker fits, and the last waits.
apiVersion: v1
kind: Namespace
metadata:
  name: research
  labels:
    podgate.dev/managed: "true"
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: research-nodes
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: research
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: research-nodes
          resources:
            - {name: cpu, nominalQuota: 4}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: research
  namespace: research
spec:
  clusterQueue: research
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tune
  namespace: research
  labels:
    kueue.x-k8s.io/queue-name: research
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template: &pod
      spec:
        containers:
          - name: ray
            image: rayproject/ray
            resources:
              requests: {cpu: 1}
  workerGroupSpecs:
    - {groupName: small, replicas: 4, minReplicas: 2, maxReplicas: 10, template: *pod}
