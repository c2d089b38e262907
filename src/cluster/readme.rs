//! The README of a rendered cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::base::prose::{self, MOST_NAMED, shorten};
use crate::cluster::plan::{self, Order, Step};
use crate::cluster::render::services::kernel_settings;
use crate::cluster::render::{Chart, Inputs, Rendered};
use crate::cluster::spec::{CaKeys, Cluster, Install, Plugin, Role};
use crate::cluster::templates;
use crate::release::Program;

/// By port and the program that listens there: who calls it from another machine.
pub type Openings = BTreeMap<(u16, String), BTreeSet<String>>;

pub fn text(
    inputs: Inputs<'_>,
    rendered: &Rendered,
    steps: &[Step],
    graph: &str,
    openings: &Openings,
) -> String {
    let Inputs { cluster, locked, .. } = inputs;
    let release = cluster.kubernetes;
    let kubelet = cluster.settings.get(&Program::Kubelet).cloned().unwrap_or_default();
    let kernel =
        kernel_settings(cluster, &kubelet).into_iter().map(|(name, value)| format!("{name} = {value}"));
    let others = rendered.services.iter().filter(|one| one.program().is_none() && !one.programs.is_empty());
    let others = others.map(|service| {
        let programs = prose::list(service.programs.iter().map(|name| format!("`{name}`")));
        json!({ "name": service.name, "programs": programs, "version": (service.version)(cluster, locked) })
    });
    let values = json!({
        "name": cluster.name,
        "kubernetes": release,
        "etcd": locked.etcd.version,
        "kubeadm": cluster.install == Install::Kubeadm,
        "etcd_is_too_old": cluster.install == Install::Kubeadm && locked.etcd_is_too_old_for_kubeadm(),
        "endpoint": cluster.endpoint.to_string(),
        "endpoint_host": cluster.endpoint.host.to_string(),
        "endpoint_port": cluster.endpoint.port,
        "api_port": cluster.api_port,
        "balancer": cluster.has_balancer(),
        "hosts": host_rows(cluster),
        "other_services": others.collect::<Value>(),
        "containerd": release.kubelet_suits_containerd(),
        "kernel": kernel.collect::<Value>(),
        "prepares": cluster.prepares_hosts,
        "fetches": cluster.programs.is_some(),
        "floating": cluster.floating().map(|floating| floating.address.to_string()).unwrap_or_default(),
        "plugin": cluster.plugin.name(),
        "chart": Chart::of(cluster).map(|chart| chart.commands().join("\n")).unwrap_or_default(),
        "firewall": firewall(cluster, openings),
        "store_only": cluster.pki.ca_keys == CaKeys::StoreOnly,
        "pods": cluster.network.pod_ranges(),
        "services": cluster.network.service_ranges(),
        "dns": cluster.network.cluster_dns,
        "domain": cluster.network.dns_domain,
        "proxy": cluster.has_proxy,
        "users": cluster.users.iter().map(|user| &user.name).collect::<Vec<_>>(),
        "steps": plan::markdown(&plan::printed(steps)),
        "graph": graph.trim_end(),
    });
    templates::render("readme", &values)
}

fn host_rows(cluster: &Cluster) -> Vec<Value> {
    let mut rows = Vec::new();
    for pool in Order::ByRoles.of(cluster).chunk_by(|a, b| a.roles == b.roles) {
        let roles = pool[0].roles.iter().copied().map(Role::name).collect::<Vec<_>>().join(", ");
        let (named, rest) = shorten(pool, MOST_NAMED);
        for host in named {
            let addresses: Vec<String> = host.addresses.iter().map(ToString::to_string).collect();
            rows.push(json!({ "name": host.name, "addresses": addresses.join(", "), "roles": roles }));
        }
        rows.extend(
            rest.map(|rest| json!({ "name": format!("{rest} more"), "addresses": "", "roles": roles })),
        );
    }
    rows
}

/// Rows of a port, where it is open, and for whom.
fn firewall(cluster: &Cluster, openings: &Openings) -> Vec<[String; 3]> {
    let hosts = |name: &str| match Program::ALL.into_iter().find(|program| program.name() == name) {
        Some(Program::Etcd) => "etcd members",
        Some(Program::Kubelet | Program::Proxy) => "nodes",
        Some(_) => "control planes",
        None if name == "pods" => "pods",
        None if name.ends_with(".conf") => "users",
        None if cluster.floating().is_some() => "control planes",
        None => "the load balancer",
    };
    let row = |port: &str, on: &str, from: &str| [port, on, from].map(str::to_owned);
    let mut rows = vec![row("TCP 22", "all hosts", "whoever runs `apply`")];
    for ((port, program), callers) in openings {
        let callers: BTreeSet<&str> = callers.iter().map(|caller| hosts(caller)).collect();
        rows.push(row(
            &format!("TCP {port}"),
            &format!("{}, for {program}", hosts(program)),
            &prose::list(callers),
        ));
    }
    let endpoint = format!("TCP {}", cluster.endpoint.port);
    if cluster.floating().is_some() {
        rows.push(row(&endpoint, "control planes, for HAProxy", "nodes and users"));
        rows.push(row("VRRP (IP protocol 112), by multicast", "control planes", "control planes"));
    } else if cluster.has_balancer() {
        rows.push(row(&endpoint, "the load balancer", "nodes and users"));
    }
    for (port, purpose) in Chart::of(cluster).iter().flat_map(|chart| chart.ports) {
        rows.push(row(port, &format!("nodes, for {purpose}"), "nodes"));
    }
    if cluster.plugin == Plugin::Bridge {
        rows.push(row("All, forwarded", "nodes, for their pods", &cluster.network.pod_ranges()));
    }
    let apiserver = cluster.settings.get(&Program::Apiserver);
    let node_ports = apiserver.and_then(|it| it.flag("service-node-port-range")).unwrap_or("30000-32767");
    rows.push(row(&format!("TCP and UDP {node_ports}"), "nodes", "clients of NodePort Services"));
    rows
}
