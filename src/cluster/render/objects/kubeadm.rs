//! What a join without a token needs.

use serde_json::{Value, json};

use super::rbac::{Subject, binding, cluster_role};
use crate::cluster::spec::{Cluster, Install};

pub const JOIN_ROLE: &str = "clustergen:kubeadm-join";

/// A joining node reads four ConfigMaps as itself. kubeadm opens `kubeadm-config` and `kubelet-config` to nodes, but
/// `kube-proxy` only to token holders and `cluster-info` only to anonymous callers.
pub fn join_rights(cluster: &Cluster) -> Vec<Value> {
    if cluster.install != Install::Kubeadm {
        return Vec::new();
    }
    let names = ["cluster-info", "kube-proxy"];
    let rules =
        json!([{ "apiGroups": [""], "resources": ["configmaps"], "resourceNames": names, "verbs": ["get"] }]);
    let bind = |namespace| {
        binding(cluster.kubernetes, JOIN_ROLE, Some(namespace), JOIN_ROLE, &[Subject::Group("system:nodes")])
    };
    vec![cluster_role(cluster.kubernetes, JOIN_ROLE, rules), bind("kube-public"), bind("kube-system")]
}
