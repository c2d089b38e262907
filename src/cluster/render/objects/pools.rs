//! What lets the machines of an autoscaled pool join with a token, and renew their certificates.

use serde_json::Value;

use super::kubeadm::JOIN_ROLE;
use super::rbac::{Subject, binding};
use crate::cluster::spec::{AutoscaledPool, Cluster, Install};

/// The controller manager approves a request for a kubelet's client certificate if its sender has such a role.
const APPROVED: &str = "system:certificates.k8s.io:certificatesigningrequests";

pub fn rights(cluster: &Cluster) -> Vec<Value> {
    if cluster.autoscaled.is_empty() {
        return Vec::new();
    }
    let groups: Vec<String> = cluster.autoscaled.iter().map(AutoscaledPool::group).collect();
    let joiners: Vec<_> = groups.iter().map(|group| Subject::Group(group)).collect();
    let nodes = [Subject::Group("system:nodes")];
    let bind = |name: &str, namespace, role: &str, subjects: &[Subject<'_>]| {
        binding(cluster.kubernetes, &format!("clustergen:pools:{name}"), namespace, role, subjects)
    };
    let mut objects = vec![
        bind("request-certificate", None, "system:node-bootstrapper", &joiners),
        bind("first-certificate", None, &format!("{APPROVED}:nodeclient"), &joiners),
        bind("renew-certificate", None, &format!("{APPROVED}:selfnodeclient"), &nodes),
    ];
    match cluster.install {
        Install::Kubeadm => objects.push(bind("cluster-info", Some("kube-public"), JOIN_ROLE, &joiners)),
        // There kube-proxy signs in as its node. Named nodes gain nothing: they hold kube-proxy's own key.
        Install::Systemd if cluster.has_proxy => {
            objects.push(bind("kube-proxy", None, "system:node-proxier", &nodes));
        }
        Install::Systemd => {}
    }
    objects
}
