# Six GPUs, and two jobs of four. One runs whole, and the other waits and holds nothing.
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
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: research-nodes
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 6}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: research
  namespace: research
spec:
  clusterQueue: research
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: train
  namespace: research
  labels:
    kueue.x-k8s.io/queue-name: research
spec:
  pytorchReplicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch
              command: [sleep, "3600"]
              resources:
                limits: {nvidia.com/gpu: 1}
    Worker:
      replicas: 3
      template: *pod
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: tune
  namespace: research
  labels:
    kueue.x-k8s.io/queue-name: research
spec:
  pytorchReplicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch
              command: [sleep, "3600"]
              resources:
                limits: {nvidia.com/gpu: 1}
    Worker:
      replicas: 3
      template: *pod
