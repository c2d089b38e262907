//! The endpoint on the control planes: keepalived floats its address, and HAProxy behind it picks a ready apiserver.

use serde_json::json;

use super::{Package, Probe, Service, Start};
use crate::cluster::pki::Holder;
use crate::cluster::render::systemd::UNITS;
use crate::cluster::render::{Output, Setup, balancer};
use crate::cluster::spec::{Role, Settings};
use crate::cluster::templates;

pub const HAPROXY: &Service = &Service {
    runs_on: floats_on,
    packages: |_| vec![Package::HAPROXY],
    configure: |setup, _| _ = setup.file(balancer::CONFIG, Output::public(balancer::haproxy(setup.cluster))),
    // A reload keeps the open connections.
    restart: "reload-or-restart",
    health: |setup, _| Probe::is_active(setup.service),
    ..Service::new("haproxy", Start::BeforeControlPlane)
};

pub const KEEPALIVED: &Service = &Service {
    runs_on: floats_on,
    packages: |_| vec![Package::IPROUTE, Package::KEEPALIVED, Package::PROCPS],
    configure: keepalived,
    ..Service::new("keepalived", Start::BeforeControlPlane)
};

pub const KEEPALIVED_CONFIG: &str = "/etc/keepalived/keepalived.conf";
/// Only the host knows the name of its interface.
const FOUND_INTERFACE: &str = "/run/keepalived-interface.conf";

fn floats_on(on: &Holder<'_>) -> bool {
    on.cluster.floating().is_some() && on.host.has(Role::ControlPlane)
}

/// By multicast, so that it lists no peers: with lists that differ during a change, two hosts would hold the address.
fn keepalived(setup: &mut Setup<'_>, _: &mut Settings) {
    let (host, Some(floating)) = (setup.host, setup.cluster.floating()) else { return };
    let mut own = [&host.address].into_iter().chain(&host.addresses);
    let values = json!({
        "address": floating.address,
        "router_id": floating.router_id,
        "interface": floating.interface.as_deref().unwrap_or_default(),
        "found_interface": FOUND_INTERFACE,
        "own_address": own.find(|own| own.is_ipv6() == floating.address.is_ipv6()),
    });
    setup.file(KEEPALIVED_CONFIG, Output::public(templates::render("keepalived", &values)));
    let drop_in = Output::public(templates::render("keepalived-unit", &values));
    setup.file(format!("{UNITS}keepalived.service.d/kubernetes.conf"), drop_in);
}
