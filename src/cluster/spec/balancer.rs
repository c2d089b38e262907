//! `[balancer]`: what answers at the endpoint.

use std::net::IpAddr;

use super::network::StatedNetwork;
use super::tree::{At, Key, Kind, SpecReader, Table};
use super::{Address, Endpoint, Host, Role, values};
use crate::base::Place;

const KINDS: [&str; 2] = ["external", "keepalived"];
/// What else listens on a control plane: ssh, etcd, the kubelet and kube-proxy, and the controllers.
const TAKEN_PORTS: [u16; 9] = [22, 2379, 2380, 10248, 10249, 10250, 10256, 10257, 10259];

pub const KEYS: &[Key] = &[
    Key::new("kind", Kind::Choice(|| KINDS.into()))
        .default("external")
        .about("With keepalived, the endpoint's address floats over the control planes, which run HAProxy."),
    Key::new("address", Kind::Text).about("The address that floats, where the endpoint is a name."),
    Key::new("interface", Kind::Text)
        .about("Where it goes. By default, the one that has the host's own address."),
    Key::new("router_id", Kind::Integer(1, 255))
        .about("Unique among the VRRP groups of the network. By default the address's last byte."),
];

#[derive(Debug)]
pub enum Balancer {
    Unstated,
    External,
    Keepalived(Floating),
}

#[derive(Debug)]
pub struct Floating {
    pub address: IpAddr,
    pub interface: Option<String>,
    pub router_id: u8,
}

/// What a floating address is checked against.
pub struct Surroundings<'a> {
    pub endpoint: Option<&'a At<Endpoint>>,
    pub api_port: u16,
    pub network: &'a StatedNetwork,
    pub hosts: &'a [Host],
}

/// The table as written, before it is checked against the hosts.
pub enum StatedBalancer {
    Complete(Balancer),
    Keepalived { kind: Place, address: Option<At<IpAddr>>, interface: Option<String>, router_id: Option<u8> },
}

pub fn read(table: Table<'_>) -> Option<StatedBalancer> {
    let address = table.get("address").map(|value| value.parse_at(values::ip));
    let interface = table.parse("interface", |text| values::plain_name(text, "-_."));
    let router_id = table.read("router_id", |value| {
        let id = u8::try_from(value.integer()?).ok().filter(|id| *id != 0);
        id.or_else(|| value.reject("this is no router id", "use a number from 1 to 255"))
    });
    let kind = table.get("kind");
    if let Some(kind) = &kind
        && kind.choice(&KINDS, |word| word)? == "keepalived"
    {
        let address = address.map_or(Some(None), |stated| stated.map(Some))?;
        return Some(StatedBalancer::Keepalived { kind: kind.place(), address, interface, router_id });
    }
    for value in KEYS[1..].iter().filter_map(|key| table.get(key.name)) {
        let message = format!("`{}` would have no effect on an external balancer", value.path);
        value.key_error(message, "remove it, or set `kind = \"keepalived\"`");
    }
    Some(StatedBalancer::Complete(kind.map_or(Balancer::Unstated, |_| Balancer::External)))
}

impl StatedBalancer {
    pub fn finish(self, reader: &SpecReader<'_>, around: &Surroundings<'_>) -> Option<Balancer> {
        let (kind, address, interface, router_id) = match self {
            Self::Complete(balancer) => return Some(balancer),
            Self::Keepalived { kind, address, interface, router_id } => (kind, address, interface, router_id),
        };
        let Some(endpoint) = around.endpoint else {
            let help = "add `endpoint = \"192.0.2.10:8443\"` under `[cluster]`, with a free address of the hosts' network";
            reader.error(&kind, "keepalived needs an address to float", help);
            return None;
        };
        let port = endpoint.value.port;
        if port == around.api_port || TAKEN_PORTS.contains(&port) {
            let holder = if port == around.api_port { "the apiserver" } else { "another program" };
            let message =
                format!("HAProxy cannot listen on port {port}: {holder} holds it on every control plane");
            let help = "give the endpoint another port, like 8443";
            reader.conflict(&endpoint.place, (&kind, "puts HAProxy there"), message, help);
        }
        let address = match (address, &endpoint.value.host) {
            (Some(stated), Address::Ip(ip)) if stated.value != *ip => {
                let message = format!("{} would float, but clients dial {ip}", stated.value);
                reader.conflict(
                    &stated.place,
                    (&endpoint.place, "the endpoint"),
                    message,
                    "remove this line",
                );
                return None;
            }
            (_, Address::Ip(ip)) => At { value: *ip, place: endpoint.place.clone() },
            (Some(stated), _) => {
                around.network.check_outside(reader, &stated);
                stated
            }
            (None, Address::Name(name)) => {
                let help =
                    format!("add `address = \"192.0.2.10\"`, with the address that {name} resolves to");
                reader.error(&kind, "keepalived needs an address to float, and the endpoint is a name", help);
                return None;
            }
        };
        check_address(reader, &address, around.hosts);
        let router_id = router_id.unwrap_or(values::last_byte(address.value).max(1));
        Some(Balancer::Keepalived(Floating { address: address.value, interface, router_id }))
    }
}

fn check_address(reader: &SpecReader<'_>, At { value: ip, place }: &At<IpAddr>, hosts: &[Host]) {
    let help = "choose a free address of the control planes' network";
    let lacks_family = |host: &&Host| {
        host.has(Role::ControlPlane) && host.addresses.iter().all(|own| own.is_ipv6() != ip.is_ipv6())
    };
    if let Some(host) = hosts.iter().find(|host| host.addresses.contains(ip)) {
        reader.error(place, format!("{ip} cannot float: {} has it already", host.name), help);
    } else if let Some(host) = hosts.iter().find(lacks_family) {
        reader.error(place, format!("{ip} cannot float: {} has no address of its family", host.name), help);
    } else if let Err(refusal) = super::hosts::host_address(&ip.to_string()) {
        reader.error(place, refusal.message, help);
    }
}
