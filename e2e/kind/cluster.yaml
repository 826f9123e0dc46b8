# For the assembled node image, which brings its own network plugin and control plane images.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
networking:
  disableDefaultCNI: true
kubeadmConfigPatches:
- '{kind: KubeletConfiguration, cgroupDriver: cgroupfs}'
- '{kind: ClusterConfiguration, imageRepository: localhost, etcd: {local: {imageTag: 3.4.16}}}'
- '{kind: InitConfiguration, patches: {directory: /kind/patches}, skipPhases: [preflight, addon/coredns]}'
