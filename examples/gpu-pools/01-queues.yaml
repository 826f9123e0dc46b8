# Eight reserved GPUs belong to serving, and eight spot GPUs to training. Training tries the reserved
# pool first, since that is paid for anyway. Change the labels to match your nodes.
apiVersion: v1
kind: Namespace
metadata:
  name: gpu-pools
  labels:
    podgate.dev/managed: "true"
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: gpu-reserved
spec:
  nodeLabels:
    example.com/pool: reserved
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: gpu-spot
spec:
  nodeLabels:
    example.com/pool: spot
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: serving
spec:
  cohortName: gpus
  namespaceSelector: {}
  preemption:
    reclaimWithinCohort: Any
  resourceGroups:
    - coveredResources: [cpu, nvidia.com/gpu]
      flavors:
        - name: gpu-reserved
          resources:
            - {name: cpu, nominalQuota: 32}
            - {name: nvidia.com/gpu, nominalQuota: 8}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: serving
  namespace: gpu-pools
spec:
  clusterQueue: serving
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: training
spec:
  cohortName: gpus
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, nvidia.com/gpu]
      flavors:
        - name: gpu-reserved
          resources:
            - {name: cpu, nominalQuota: 0}
            - {name: nvidia.com/gpu, nominalQuota: 0}
        - name: gpu-spot
          resources:
            - {name: cpu, nominalQuota: 32}
            - {name: nvidia.com/gpu, nominalQuota: 8}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: training
  namespace: gpu-pools
spec:
  clusterQueue: training
