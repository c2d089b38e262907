//! The API objects in `cluster/`. `kubectl apply -R` takes files in order of name. No Node is among them.

mod coredns;
mod kubeadm;
mod pools;
mod rbac;

use std::collections::BTreeSet;

pub use coredns::{apart as dns_apart, image as dns_image};
use serde_json::{Value, json};

use crate::cluster::spec::{Cluster, Install};

/// Kubernetes creates these itself.
const BUILT_IN_NAMESPACES: [&str; 2] = ["default", "kube-system"];

pub fn files(cluster: &Cluster) -> Vec<(&'static str, Vec<Value>)> {
    let runs_our_dns = cluster.has_dns && cluster.install == Install::Systemd;
    let files = [
        ("10-namespaces.yaml", namespaces(cluster)),
        ("20-system-rbac.yaml", rbac::for_components(cluster)),
        ("25-kubeadm-join.yaml", kubeadm::join_rights(cluster)),
        ("27-pools.yaml", pools::rights(cluster)),
        ("30-bindings.yaml", rbac::for_people(cluster)),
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
