//! The pod network that needs no pods of its own: a bridge on each node, and a route to every other.

use ipnet::IpNet;
use serde_json::json;

use super::{Package, Probe, Service, Start};
use crate::cluster::render::systemd::UNITS;
use crate::cluster::render::{Output, Setup};
use crate::cluster::spec::{Plugin, Settings};
use crate::cluster::templates;
use crate::release::Program;

pub const BRIDGE: &Service = &Service {
    runs_on: |on| on.cluster.plugin == Plugin::Bridge && on.host.runs(Program::Kubelet),
    packages: |_| vec![Package::CNI_PLUGINS, Package::IPROUTE, Package::IPTABLES],
    configure,
    unit: |setup| {
        let unit = templates::render("pod-routes-unit", &json!({ "script": ROUTES_SCRIPT }));
        setup.settings_file(format!("{UNITS}{}.service", setup.service.name), Output::public(unit));
    },
    health: |_, _| Probe::Command(format!("sh {ROUTES_SCRIPT} check")),
    ..Service::new("pod-routes", Start::BeforeControlPlane)
};

pub const CNI_FOLDER: &str = "/etc/cni/net.d";
pub const BRIDGE_CONFIG: &str = "/etc/cni/net.d/10-pods.conflist";
pub const ROUTES_SCRIPT: &str = "/etc/kubernetes/pod-routes";

fn configure(setup: &mut Setup<'_>, _: &mut Settings) {
    let (cluster, host) = (setup.cluster, setup.host);
    let is_ipv6 = |range: &IpNet| range.addr().is_ipv6();
    let slices = cluster.pod_slices(host);
    let default_route = |slice| json!({ "dst": if is_ipv6(slice) { "::/0" } else { "0.0.0.0/0" } });
    let ipam = json!({
        "type": "host-local",
        "ranges": Vec::from_iter(slices.iter().map(|slice| json!([{ "subnet": slice }]))),
        "routes": Vec::from_iter(slices.iter().map(default_route)),
        // Leases must not outlive a power cut, which their pods do not.
        "dataDir": "/run/cni-ipam",
    });
    // Its own `ipMasq` would also hide a pod's address from other nodes' pods.
    let bridge = json!({
        "type": "bridge", "bridge": "cni0", "isGateway": true, "forceAddress": true, "hairpinMode": true, "ipam": ipam,
    });
    let ports = json!({ "type": "portmap", "capabilities": { "portMappings": true } });
    let config = json!({ "cniVersion": "0.4.0", "name": "pods", "plugins": [bridge, ports] });
    setup.inert_file(BRIDGE_CONFIG, Output::public(format!("{config:#}\n")));

    let others = cluster.nodes().filter(|other| other.name != host.name);
    let routes = others.flat_map(|other| cluster.pod_slices(other).into_iter().zip(&other.node_addresses));
    let family = |range| {
        let (ip, iptables) = if is_ipv6(range) { ("ip -6", "ip6tables") } else { ("ip -4", "iptables") };
        json!({ "range": range, "ip": ip, "iptables": iptables })
    };
    let values = json!({
        "routes": Vec::from_iter(routes.map(|(slice, address)| format!("{slice} via {address}"))),
        "families": Vec::from_iter(cluster.network.pods.iter().map(family)),
    });
    setup.file(ROUTES_SCRIPT, Output::public(templates::render("pod-routes", &values)));
}
