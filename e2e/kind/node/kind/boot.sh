#!/bin/bash
# Stands in for systemd in the assembled node image.
set -euo pipefail

# These settings are not namespaced, and the kubelet insists on writing them.
shield_the_host() {
  local setting copy
  for setting in kernel/panic kernel/panic_on_oops kernel/keys/root_maxbytes \
    kernel/keys/root_maxkeys vm/overcommit_memory vm/panic_on_oom; do
    copy=$(mktemp --tmpdir=/run)
    cat "/proc/sys/$setting" >"$copy"
    mount --bind "$copy" "/proc/sys/$setting"
  done
}

# kind configures the kubelet to put pods under /kubelet.
make_cgroups() (
  cd /sys/fs/cgroup
  if [[ -f cgroup.controllers ]]; then
    # Version 2 delegates controllers only from a group without processes.
    mkdir -p kubelet init
    xargs -rn1 <cgroup.procs >init/cgroup.procs || true
    sed 's/\b\([a-z]\)/+\1/g' cgroup.controllers |
      tee cgroup.subtree_control >kubelet/cgroup.subtree_control
  else
    echo 1 >cpuset/cgroup.clone_children
    printf '%skubelet\0' ./*/ | xargs -0 mkdir -p
  fi
)

wait_for() {
  until "$@" &>/dev/null; do sleep 0.2; done
}

shield_the_host
make_cgroups
mount --make-rshared /
sysctl --quiet --write net.ipv4.ip_forward=1
mkdir -p /etc/kubernetes/manifests

containerd &>/var/log/containerd.log &
wait_for ctr version
ctr --namespace k8s.io images import /kind/images.tar
# kind goes on once it reads these words, whatever the version.
echo "detected cgroup v1"

state=/var/lib/kubelet
wait_for ls "$state/config.yaml" "$state/kubeadm-flags.env" /etc/kubernetes/kubelet.conf
while true; do
  read -ra flags < <(cut -d '"' -f 2 "$state/kubeadm-flags.env")
  kubelet "${flags[@]}" --config="$state/config.yaml" --kubeconfig=/etc/kubernetes/kubelet.conf \
    &>>/var/log/kubelet.log || sleep 1
done
