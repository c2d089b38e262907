//! The endpoint's balancer: as HAProxy's config, and as data for any other.

use serde_json::{Value, json};

use crate::cluster::spec::{Address, Cluster, Host, Role};
use crate::cluster::templates;
use crate::release::Program;

pub const PATH: &str = "load-balancer/haproxy.cfg";

/// Where it goes on the balancer.
pub const CONFIG: &str = "/etc/haproxy/haproxy.cfg";

pub const BACKENDS_PATH: &str = "load-balancer/backends.json";

pub fn haproxy(cluster: &Cluster) -> String {
    let server = |host: &Host| json!({ "name": host.name, "socket": cluster.api_socket(host) });
    let is_ipv6 = |address: &Address| matches!(address, Address::Ip(ip) if ip.is_ipv6());
    let floats_ipv6 = cluster.floating().is_some_and(|floating| floating.address.is_ipv6());
    let values = json!({
        "port": cluster.endpoint.port,
        "ipv6": cluster.network.has_ipv6() || is_ipv6(&cluster.endpoint.host) || floats_ipv6,
        "floats": cluster.floating().is_some(),
        "check_path": check_path(cluster).unwrap_or_default(),
        "servers": cluster.hosts_with(Role::ControlPlane).map(server).collect::<Value>(),
    });
    templates::render("haproxy", &values)
}

pub fn backends(cluster: &Cluster) -> String {
    let backend =
        |host: &Host| json!({ "name": host.name, "address": host.address, "port": cluster.api_port });
    let check = match check_path(cluster) {
        Some(path) => json!({ "protocol": "https", "path": path, "status": 200, "verify": false }),
        None => json!({ "protocol": "tcp" }),
    };
    let all = json!({
        "listen": { "host": cluster.endpoint.host.to_string(), "port": cluster.endpoint.port, "protocol": "tcp" },
        "backends": cluster.hosts_with(Role::ControlPlane).map(backend).collect::<Value>(),
        "check": check,
    });
    format!("{all:#}\n")
}

/// The balancer has no credentials. Where anonymous callers are refused, it can only check the port.
fn check_path(cluster: &Cluster) -> Option<&'static str> {
    let admits_anonymous = cluster.hosts_with(Role::ControlPlane).all(|host| {
        let args = cluster.settings_on(host, Program::Apiserver).args;
        args.get("anonymous-auth").is_none_or(|values| values == &["true"])
            && !args.contains_key("authentication-config")
    });
    (admits_anonymous && cluster.kubernetes.has_readyz()).then_some("/readyz")
}
