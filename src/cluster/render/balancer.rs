//! The HAProxy config for the cluster's endpoint.

use serde_json::json;

use crate::cluster::spec::{Address, Cluster, Role};
use crate::cluster::templates;
use crate::release::Program;

pub const PATH: &str = "load-balancer/haproxy.cfg";

/// Where it goes on the balancer.
pub const CONFIG: &str = "/etc/haproxy/haproxy.cfg";

pub fn haproxy(cluster: &Cluster) -> String {
    let control_planes = || cluster.hosts_with(Role::ControlPlane);
    let servers: Vec<_> = control_planes()
        .map(|host| json!({ "name": host.name, "socket": cluster.api_socket(host) }))
        .collect();
    // The balancer has no credentials. Where anonymous callers are refused, it can only check the port.
    let admits_anonymous = control_planes().all(|host| {
        let args = cluster.settings_on(host, Program::Apiserver).args;
        args.get("anonymous-auth").is_none_or(|values| values == &["true"])
            && !args.contains_key("authentication-config")
    });
    let values = json!({
        "port": cluster.endpoint.port,
        "ipv6": cluster.network.has_ipv6() || matches!(cluster.endpoint.host, Address::Ip(ip) if ip.is_ipv6()),
        "check_path": if admits_anonymous && cluster.kubernetes.has_readyz() { "/readyz" } else { "" },
        "servers": servers,
    });
    templates::render("haproxy", &values)
}
