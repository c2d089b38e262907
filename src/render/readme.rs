//! The README of a rendered cluster.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use super::{Inputs, Output, templates};
use crate::graph::{Graph, SMALLEST_POOL};
use crate::lint;
use crate::pki::x509::Pems;
use crate::plan::{self, Step};
use crate::prose::MOST_NAMED;
use crate::release::Program;
use crate::spec::{CaKeys, Cluster, Host, Install, Role};

pub fn text(inputs: Inputs<'_>, steps: &[Step], graph: &str) -> String {
    let Inputs { cluster, memory, .. } = inputs;
    let release = cluster.kubernetes;
    let protects_kernel = cluster
        .settings
        .get(&Program::Kubelet)
        .and_then(|kubelet| kubelet.config.get("protectKernelDefaults"));
    let values = json!({
        "name": cluster.name,
        "kubernetes": release,
        "etcd": memory.etcd.version,
        "kubeadm": cluster.install == Install::Kubeadm,
        "etcd_is_too_old": cluster.install == Install::Kubeadm && memory.etcd_is_too_old_for_kubeadm(),
        "endpoint": cluster.endpoint.to_string(),
        "endpoint_host": cluster.endpoint.host.to_string(),
        "endpoint_port": cluster.endpoint.port,
        "api_port": cluster.api_port,
        "balancer": cluster.has_balancer(),
        "hosts": host_rows(&cluster.hosts),
        "containerd": release.kubelet_suits_containerd(),
        "ipv6": cluster.network.has_ipv6(),
        "protects_kernel": protects_kernel == Some(&json!(true)),
        "store_only": cluster.pki.ca_keys == CaKeys::StoreOnly,
        "pods": cluster.network.pod_ranges(),
        "services": cluster.network.service_ranges(),
        "dns": cluster.network.cluster_dns,
        "domain": cluster.network.dns_domain,
        "proxy": cluster.has_proxy,
        "users": cluster.users.iter().map(|user| &user.name).collect::<Vec<_>>(),
        "steps": plan::markdown(steps),
        "graph": graph.trim_end(),
    });
    templates::render("readme", &values)
}

/// Drawn from the public files, so that a clone without secrets gets the same page. Workers with the same
/// settings share a box, so a few of them will do.
pub fn graph(cluster: &Cluster, files: &BTreeMap<String, Output>, pems: &Pems) -> String {
    let mut pools: HashMap<String, Vec<&str>> = HashMap::new();
    for host in cluster.hosts.iter().filter(|host| host.roles.iter().eq([&Role::Worker])) {
        pools.entry(format!("{:?}", host.settings)).or_default().push(&host.name);
    }
    let (mut skipped, mut left_out) = (HashSet::new(), HashMap::new());
    for (drawn, rest) in pools.values().filter_map(|pool| pool.split_at_checked(SMALLEST_POOL)) {
        left_out.insert(drawn[0], rest.len());
        skipped.extend(rest.iter().copied());
    }
    let is_skipped = |path: &str| {
        let host = path.strip_prefix("hosts/").and_then(|rest| rest.split_once('/'));
        host.is_some_and(|(host, _)| skipped.contains(host))
    };
    let sample = files.iter().filter(|(path, output)| !output.private && !is_skipped(path));
    let sample = sample.map(|(path, output)| (path.as_str(), output.bytes.clone())).collect();
    let options = lint::Options { pems: pems.clone(), ..lint::Options::default() };
    Graph::of_sample(&sample, &options, &left_out).mermaid()
}

fn host_rows(hosts: &[Host]) -> Vec<Value> {
    let mut pools: BTreeMap<Vec<Role>, Vec<&Host>> = BTreeMap::new();
    for host in hosts {
        pools.entry(host.roles.iter().copied().collect()).or_default().push(host);
    }
    let mut rows = Vec::new();
    for (roles, pool) in pools {
        let roles = roles.into_iter().map(Role::name).collect::<Vec<_>>().join(", ");
        for host in pool.iter().take(MOST_NAMED) {
            let addresses: Vec<String> = host.addresses.iter().map(ToString::to_string).collect();
            rows.push(json!({ "name": host.name, "addresses": addresses.join(", "), "roles": roles }));
        }
        if pool.len() > MOST_NAMED {
            rows.push(json!({ "name": format!("{} more", pool.len() - MOST_NAMED), "addresses": "", "roles": roles }));
        }
    }
    rows
}
