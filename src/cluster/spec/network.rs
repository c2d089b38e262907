//! Address ranges, and what must hold between them and the hosts.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::hosts::StatedHost;
use super::installer::Installer;
use super::tree::{At, Key, Kind, SpecReader, Table, Value};
use super::{Plugin, Settings, values};
use crate::base::{Place, Refusal, refuse};
use crate::release::{Kubernetes, Program};

/// The DNS service takes this address of the service range, by kubeadm's custom.
const DNS_OFFSET: u8 = 10;
/// The controller manager and kubeadm refuse ranges with more bits to hand out than these.
const MAX_NODE_BITS: u8 = 16;
const MAX_SERVICE_BITS: u8 = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    /// One range, or one of each family. The primary family comes first.
    pub pods: Vec<IpNet>,
    pub services: Vec<IpNet>,
    pub dns_domain: String,
    /// What pods are told to ask.
    pub cluster_dns: IpAddr,
}

impl Network {
    /// The address of the `kubernetes` service in each range.
    pub fn api_addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.services.iter().map(|range| nth(*range, 1))
    }

    /// The DNS service's address. It differs from `cluster_dns` when that is a node-local cache.
    pub fn dns_service(&self) -> IpAddr {
        let primary = self.services.first().filter(|range| !range.contains(&self.cluster_dns));
        primary.map_or(self.cluster_dns, |range| nth(*range, DNS_OFFSET))
    }

    /// Whether pods ask a service other than the one that kubeadm makes.
    pub fn has_dns_service_of_its_own(&self) -> bool {
        self.services.iter().any(|range| range.contains(&self.cluster_dns))
            && self.services.first().is_some_and(|primary| nth(*primary, DNS_OFFSET) != self.cluster_dns)
    }

    pub fn has_ipv6(&self) -> bool {
        self.services.iter().any(is_ipv6)
    }

    pub fn pod_ranges(&self) -> String {
        join(&self.pods)
    }

    pub fn service_ranges(&self) -> String {
        join(&self.services)
    }
}

/// The ranges with their places, while the rest of the spec is checked against them.
pub struct StatedNetwork {
    pods: Vec<At<IpNet>>,
    services: Vec<At<IpNet>>,
    dns_domain: String,
    cluster_dns: At<IpAddr>,
    /// Where a range that the spec does not state is said to be.
    default_place: Place,
}

pub const KEYS: &[Key] = &[
    Key::new("pods", Kind::TEXTS)
        .default("10.244.0.0/16")
        .about("One range, or one of each family for dual stack."),
    Key::new("services", Kind::TEXTS)
        .default("10.96.0.0/12")
        .about("One range, or one of each family for dual stack."),
    Key::new("dns_domain", Kind::Text).default("cluster.local").about("The cluster's DNS domain."),
    Key::new("cluster_dns", Kind::Text)
        .about("The DNS address that pods are given. By default the tenth service address."),
    Key::new("plugin", Kind::Choice(|| Plugin::ALL.map(Plugin::name).into()))
        .default("none")
        .about("The pod network. bridge needs nothing further; the others get Helm values."),
];

pub fn read(table: Table<'_>, installer: &Installer) -> Option<StatedNetwork> {
    let (reader, default_place) = (table.reader, table.place.clone());
    let pods = table.read("pods", |value| family_ranges(value, installer));
    let services = table.read("services", |value| family_ranges(value, installer));
    let dns_domain = table.read_or_default("dns_domain", |value| {
        value.parse(|text| values::dns_name(text.trim_end_matches('.')))
    });
    let stated_dns = table.read("cluster_dns", |value| value.parse_at(values::ip));
    let (mut pods, services) = (pods?, services?);

    let primary = services.first()?;
    pods.sort_by_key(|range| is_ipv6(&range.value) != is_ipv6(&primary.value));
    if !pods.iter().map(|range| is_ipv6(&range.value)).eq(services.iter().map(|range| is_ipv6(&range.value)))
    {
        let message = "`network.pods` and `network.services` are of different address families".into();
        let help = "state both, each with one IPv4 range, one IPv6 range, or one of each";
        reader.conflict(&pods.first()?.place, (&primary.place, "the service range"), message, help);
        return None;
    }
    let tenth = At { value: nth(primary.value, DNS_OFFSET), place: default_place.clone() };
    let cluster_dns = stated_dns.clone().unwrap_or(tenth);
    let ranges = StatedNetwork { pods, services, dns_domain, cluster_dns, default_place };
    ranges.check_overlap(reader);
    ranges.check_service_sizes(reader, installer);
    if let Some(dns) = stated_dns.filter(|dns| ranges.is_reserved(dns.value)) {
        let help = "choose another address, or remove the line to get the range's tenth";
        reader.error(&dns.place, format!("{} is reserved in the service range", dns.value), help);
    }
    Some(ranges)
}

fn family_ranges(value: &Value<'_>, installer: &Installer) -> Option<Vec<At<IpNet>>> {
    let ranges = value.list(|item| item.parse_at(range))?;
    match ranges.as_slice() {
        [only] if is_ipv6(&only.value) => installer.needs(value, Kubernetes::has_ipv6, "IPv6")?,
        [_] => {}
        [a, b] if is_ipv6(&a.value) != is_ipv6(&b.value) => {
            installer.needs(value, Kubernetes::has_dual_stack, "dual stack")?
        }
        _ => {
            let message = format!("`{}` must hold one range, or one of each address family", value.path);
            return value.reject(message, "write [\"10.244.0.0/16\"], or add an IPv6 range for dual stack");
        }
    }
    Some(ranges)
}

fn range(text: &str) -> Result<IpNet, Refusal> {
    match text.trim().parse::<IpNet>() {
        Ok(range) if range == range.trunc() => Ok(range),
        Ok(range) => refuse(
            format!("{range} does not start at the beginning of its range"),
            format!("write \"{}\"", range.trunc()),
        ),
        Err(_) => refuse(
            format!("{text:?} is not an address range"),
            "write one like \"10.244.0.0/16\" or \"fd00:10:244::/56\"",
        ),
    }
}

impl StatedNetwork {
    /// Whether each family is IPv6, the primary first.
    pub fn families(&self) -> impl Iterator<Item = bool> {
        self.services.iter().map(|range| is_ipv6(&range.value))
    }

    pub fn finish(self) -> Network {
        let bare = |ranges: Vec<At<IpNet>>| ranges.into_iter().map(|range| range.value).collect();
        Network {
            pods: bare(self.pods),
            services: bare(self.services),
            dns_domain: self.dns_domain,
            cluster_dns: self.cluster_dns.value,
        }
    }

    /// Reports a contradiction with a range, showing the range if the spec states it.
    fn contradict(
        &self,
        reader: &SpecReader<'_>,
        place: &Place,
        (what, range): (&str, &At<IpNet>),
        claim: &str,
        help: &str,
    ) {
        if range.place == self.default_place {
            reader.error(place, format!("{claim} the default {what} range {}", range.value), help);
        } else {
            let message = format!("{claim} the {what} range {}", range.value);
            reader.conflict(place, (&range.place, &format!("the {what} range")), message, help);
        }
    }

    fn check_overlap(&self, reader: &SpecReader<'_>) {
        for (pods, services) in self.pods.iter().zip(&self.services) {
            if pods.value.contains(&services.value) || services.value.contains(&pods.value) {
                let mut ends = [("pod", pods), ("service", services)];
                ends.sort_by_key(|(_, range)| range.place == self.default_place);
                let [(what, stated), other] = ends;
                let claim = format!("the {what} range {} overlaps", stated.value);
                let help = "set `network.pods` and `network.services` to ranges that lie apart";
                self.contradict(reader, &stated.place, other, &claim, help);
            }
        }
    }

    fn check_service_sizes(&self, reader: &SpecReader<'_>, installer: &Installer) {
        let is_capped =
            installer.is_kubeadm() || installer.kubernetes.is_some_and(Kubernetes::caps_service_range);
        for At { value: range, place } in &self.services {
            let (bits, whole) = (range.max_prefix_len() - range.prefix_len(), range.max_prefix_len());
            let help = format!("use a prefix length from /{} to /{}", whole - MAX_SERVICE_BITS, whole - 4);
            let fault = if bits < 4 {
                "has no room for the DNS service"
            } else if bits > if is_capped { MAX_SERVICE_BITS } else { 64 } {
                "is larger than Kubernetes accepts"
            } else {
                continue;
            };
            reader.error(place, format!("the service range {range} {fault}"), help);
        }
    }

    /// The start of a service range, and the address of the `kubernetes` service.
    fn is_reserved(&self, address: IpAddr) -> bool {
        self.services.iter().any(|range| [0, 1].map(|n| nth(range.value, n)).contains(&address))
    }

    /// A service address that pods are told to ask must be the one that the installer gives the DNS service.
    pub fn check_dns_service(&self, reader: &SpecReader<'_>, installer: &Installer) {
        let At { value: asked, place } = &self.cluster_dns;
        let position = self.services.iter().position(|range| range.value.contains(asked));
        let (Some(primary), Some(position)) = (self.services.first(), position) else { return };
        let tenth = nth(primary.value, DNS_OFFSET);
        let help = "remove this line, or set `dns.enabled = false` and install cluster DNS yourself";
        if *asked == tenth || self.is_reserved(*asked) {
            return;
        }
        if installer.is_kubeadm() {
            let message = format!("pods would ask {asked}, but kubeadm always gives the DNS service {tenth}");
            reader.error(place, message, help);
        } else if position > 0 {
            let message =
                format!("pods would ask {asked}, but the DNS service is at {tenth}, in the first range");
            reader.warning(place, message, help);
        }
    }

    /// A machine's address must not be one that Kubernetes hands out.
    pub fn check_outside(&self, reader: &SpecReader<'_>, address: &At<IpAddr>) {
        for (what, key, ranges) in [("pod", "pods", &self.pods), ("service", "services", &self.services)] {
            for range in ranges.iter().filter(|range| range.value.contains(&address.value)) {
                let help =
                    format!("set `network.{key}` to a range that no host uses, or correct the address");
                let claim = format!("{} lies inside", address.value);
                self.contradict(reader, &address.place, (what, range), &claim, &help);
            }
        }
    }

    /// Every node must get its own slice of each pod range.
    pub fn check_room(
        &self,
        reader: &SpecReader<'_>,
        hosts: &[StatedHost],
        settings: &BTreeMap<Program, Settings>,
    ) {
        let arg = |name: &str| settings.get(&Program::ControllerManager)?.args.get(name)?.first();
        if arg("allocate-node-cidrs").is_some_and(|value| value == "false") {
            return;
        }
        let nodes = hosts.iter().filter(|host| host.runs(Program::Kubelet)).count();
        for At { value: range, place } in &self.pods {
            let (mask, flag) = node_mask(*range, settings);
            let help = format!("change `network.pods`, or set `{flag}` in `controller_manager.args`");
            let fault = match mask.checked_sub(range.prefix_len()) {
                None => format!("is smaller than the /{mask} that each node is given"),
                Some(bits) if bits > MAX_NODE_BITS => {
                    format!("holds more than {} node ranges of /{mask}", 1_u32 << MAX_NODE_BITS)
                }
                Some(bits) if nodes > 1 << bits => {
                    format!("has room for {} of the {nodes} nodes, at a /{mask} each", 1_u32 << bits)
                }
                Some(_) => continue,
            };
            reader.error(place, format!("the pod range {range} {fault}"), help);
        }
    }
}

/// The prefix length of each node's slice, and the controller manager's flag that sets it.
pub fn node_mask(range: IpNet, settings: &BTreeMap<Program, Settings>) -> (u8, String) {
    let arg = |name: &str| settings.get(&Program::ControllerManager)?.args.get(name)?.first();
    let (family, default) = if is_ipv6(&range) { ("ipv6", 64) } else { ("ipv4", 24) };
    let flag = format!("node-cidr-mask-size-{family}");
    let mask = arg(&flag).or_else(|| arg("node-cidr-mask-size")).and_then(|mask| mask.parse().ok());
    (mask.unwrap_or(default), flag)
}

fn is_ipv6(range: &IpNet) -> bool {
    matches!(range, IpNet::V6(_))
}

fn nth(range: IpNet, offset: u8) -> IpAddr {
    match range.network() {
        IpAddr::V4(start) => Ipv4Addr::from_bits(start.to_bits().wrapping_add(offset.into())).into(),
        IpAddr::V6(start) => Ipv6Addr::from_bits(start.to_bits().wrapping_add(offset.into())).into(),
    }
}

fn join(ranges: &[IpNet]) -> String {
    ranges.iter().map(IpNet::to_string).collect::<Vec<_>>().join(",")
}
