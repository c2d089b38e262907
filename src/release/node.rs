//! What a release demands of its machine and its container runtime.

use super::questions::questions;

questions! {
    Kubernetes in "node.toml":
    /// kubeadm's preflight checks stop unless bridged traffic passes through iptables.
    kubeadm_checks_bridge,
    /// kubeadm asks for the kubelet's health by that name, and not by address.
    kubeadm_dials_localhost,
    /// containerd 2 is supported for it.
    suits_containerd_2,
    /// CRI-O of the same release takes no empty `conmon_cgroup`, and has a slice there by default.
    cri_o_needs_monitor_cgroup,
    /// It refuses a slice there under the cgroupfs manager.
    cri_o_checks_monitor_cgroup,
    /// Its images are at `k8s.gcr.io` too, which was then frozen.
    is_in_old_registry,
    kubeadm_uses_new_registry,
    /// kubeadm's CoreDNS image is `coredns/coredns:vX` in the default registry, and `coredns:vX` in any other.
    kubeadm_nests_coredns,
    kubeadm_patches_coredns,
    kubeadm_runs_crictl,
    /// The kubelet exits on a machine with swap, unless told otherwise.
    kubelet_fails_on_swap,
    kubelet_knows_cgroup_v2,
    /// The kubelet exits on cgroup v1, unless told otherwise.
    kubelet_fails_on_cgroup_v1,
    /// The kubelet lists services by `spec.clusterIP`, and the apiserver knows that selector.
    selects_services_by_address,
    /// The only CRI of containerd 2, and one that 1.5 lacks.
    kubelet_speaks_cri_v1,
    kubelet_speaks_cri_v1alpha2,
}
