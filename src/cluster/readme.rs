//! The README of a rendered cluster.

use serde_json::{Value, json};

use crate::base::prose::{self, MOST_NAMED, shorten};
use crate::cluster::plan::{self, Order, Step};
use crate::cluster::render::{Inputs, Rendered};
use crate::cluster::spec::{CaKeys, Cluster, Install, Role};
use crate::cluster::templates;
use crate::release::Program;

pub fn text(inputs: Inputs<'_>, rendered: &Rendered, steps: &[Step], graph: &str) -> String {
    let Inputs { cluster, locked, .. } = inputs;
    let release = cluster.kubernetes;
    let kubelet = cluster.settings.get(&Program::Kubelet);
    let protects_kernel = kubelet.and_then(|kubelet| kubelet.config.get("protectKernelDefaults"));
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
        "ipv6": cluster.network.has_ipv6(),
        "protects_kernel": protects_kernel == Some(&json!(true)),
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
