//! The API objects in `cluster/`. `kubectl apply -R` takes files in order of name.

mod coredns;
mod kubeadm;
mod rbac;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::spec::{Cluster, Host, Install};

/// Kubernetes creates these itself.
const BUILT_IN_NAMESPACES: [&str; 2] = ["default", "kube-system"];

pub fn files(cluster: &Cluster) -> Vec<(&'static str, Vec<Value>)> {
    let runs_our_dns = cluster.has_dns && cluster.install == Install::Systemd;
    let files = [
        ("10-namespaces.yaml", namespaces(cluster)),
        ("20-system-rbac.yaml", rbac::for_components(cluster)),
        ("25-kubeadm-join.yaml", kubeadm::join_rights(cluster)),
        ("30-bindings.yaml", rbac::for_people(cluster)),
        ("40-nodes.yaml", cluster.hosts.iter().filter_map(node).collect()),
        ("50-coredns.yaml", if runs_our_dns { coredns::objects(cluster) } else { Vec::new() }),
    ];
    files.into_iter().filter(|(_, objects)| !objects.is_empty()).collect()
}

fn namespaces(cluster: &Cluster) -> Vec<Value> {
    let needed: BTreeSet<&str> =
        cluster.bindings.iter().filter_map(|binding| binding.namespace.as_deref()).collect();
    (needed.into_iter().filter(|name| !BUILT_IN_NAMESPACES.contains(name)))
        .map(|name| json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } }))
        .collect()
}

/// A kubelet sets labels and taints only when it first registers, and some labels never.
fn node(host: &Host) -> Option<Value> {
    (!host.labels.is_empty() || !host.taints.is_empty()).then(|| {
        let spec = if host.taints.is_empty() { json!({}) } else { json!({ "taints": host.taints }) };
        json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": host.name, "labels": host.labels }, "spec": spec })
    })
}
