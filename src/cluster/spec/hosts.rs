//! The `[hosts.NAME]` tables.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::network::StatedNetwork;
use super::pools::{self, Pools};
use super::settings::Scope;
use super::traits::{self, DEFAULT_DATA_DIR, Traits};
use super::tree::{At, Key, Kind, SpecReader, Value};
use super::{Host, Role, Settings, Taint, values};
use crate::base::{Refusal, refuse};
use crate::release::{Kubernetes, Program};

/// Four times what Kubernetes itself supports.
const MAX_HOSTS: usize = 20_000;
/// For etcd members and control planes, of which each knows all the others. etcd advises seven at most.
const MAX_SERVERS: usize = 100;
/// Every host gets its own copy of what its pool states.
const MAX_POOL_BYTES: usize = 64 << 20;

pub const HOST: Key = Key::new("NAME", Kind::Table(KEYS))
    .about("One machine. Its own settings win over its pool's and the cluster's, key by key.");

const KEYS: &[Key] = &[
    Key::new("addresses", Kind::TEXTS)
        .required("`addresses = [\"192.0.2.11\"]`")
        .about("Its IP addresses. Other hosts dial the first one of the primary family."),
    Key::new("pool", Kind::Text).about("The pool whose settings it takes."),
    Key::new("pod_slice", Kind::Integer(0, 65535))
        .about("Under the bridge plugin, which slice of the pod range it gets. By default, by the end of its address."),
    traits::ROLES,
    traits::LABELS,
    traits::TAINTS,
    traits::ETCD,
    traits::APISERVER,
    traits::CONTROLLER_MANAGER,
    traits::SCHEDULER,
    traits::KUBELET,
    traits::PROXY,
];

/// A host as written, before it is checked against the network.
pub struct StatedHost {
    pub name: At<String>,
    pub pool: Option<String>,
    pub roles: BTreeSet<Role>,
    addresses: Vec<At<IpAddr>>,
    labels: BTreeMap<String, String>,
    taints: BTreeSet<Taint>,
    pod_slice: Option<u16>,
    etcd_name: At<String>,
    etcd_data_dir: String,
    settings: BTreeMap<Program, Settings>,
}

impl StatedHost {
    pub fn runs(&self, program: Program) -> bool {
        self.roles.iter().any(|role| role.runs(program))
    }
}

/// Every host that could be read. A bad one is left out, and has been reported.
pub fn read(value: &Value<'_>, pools: &Pools, scope: &Scope<'_>) -> Option<Vec<StatedHost>> {
    let (reader, entries) = (value.reader, value.entries());
    if entries.len() > MAX_HOSTS {
        let message = format!("the spec has {} hosts, and the limit is {MAX_HOSTS}", entries.len());
        value.key_error(message, "split it into several clusters");
        return None;
    }
    let default_roles: &[Role] = if entries.len() == 1 { &Role::ALL } else { &[Role::Worker] };
    let shared = Shared { default_roles, pools, scope, copied: Cell::new(0) };
    let mut hosts: Vec<StatedHost> =
        entries.iter().filter_map(|(name, host)| read_host(name, host, &shared)).collect();
    if shared.copied.get() > MAX_POOL_BYTES {
        let message =
            format!("the pools' settings pass the limit of {} MiB over all hosts", MAX_POOL_BYTES >> 20);
        value.key_error(message, "state for the cluster what most hosts share");
    }
    hosts.sort_by(|a, b| a.name.value.cmp(&b.name.value));

    let members = || hosts.iter().filter(|host| host.roles.contains(&Role::Etcd));
    reader.check_unique("host name", hosts.iter().map(|host| &host.name));
    reader.check_unique("address", hosts.iter().flat_map(|host| &host.addresses));
    if members().any(|member| member.etcd_name.value != member.name.value) {
        reader.check_unique("etcd member name", members().map(|member| &member.etcd_name));
    }
    if hosts.len() == entries.len() && value.raw().is_table() {
        check_roles(value, &hosts);
        pools::check_use(reader, pools, &hosts);
    }
    Some(hosts)
}

/// What every host is read against.
struct Shared<'a> {
    default_roles: &'a [Role],
    pools: &'a Pools,
    scope: &'a Scope<'a>,
    /// The bytes that hosts have taken from pools so far.
    copied: Cell<usize>,
}

fn read_host(name: &str, value: &Value<'_>, shared: &Shared<'_>) -> Option<StatedHost> {
    let Shared { default_roles, pools, scope, copied } = shared;
    if let Some(part) = dotted_name(value) {
        let help = format!("put a name with dots in quotes: `[hosts.\"{name}.{part}\"]`");
        value.key_error(format!("TOML reads the dot in `{name}.{part}` as a table inside a table"), help);
        return None;
    }
    let valid_name = values::dns_name(name).and_then(|name| match name.len() {
        // The name becomes the value of the label kubernetes.io/hostname.
        ..=63 => Ok(name),
        _ => refuse(format!("the host name {name:?} is longer than 63 characters"), "shorten it"),
    });
    let name = value.check_key(valid_name).map(|name| At { value: name, place: value.key_place() });

    let table = value.table();
    let addresses = table.read("addresses", |value| value.non_empty_list(|item| item.parse_at(host_address)));
    let pool = table.get("pool").map(|value| pools::find(&value, pools));
    let inherited = match pool {
        Some(None) => None,
        Some(Some((_, pool))) if pool.has_bad_roles || pool.roles.is_some() => pool.roles.clone(),
        _ => Some(default_roles.iter().copied().collect()),
    };
    let roles = traits::roles(&table, inherited);
    let runs = |program| roles.as_ref().is_none_or(|roles| roles.iter().any(|role| role.runs(program)));
    // Settings for a program that the host does not run would be dropped without a word.
    for (key, program) in traits::program_keys() {
        if let Some(value) = table.get(key).filter(|_| !runs(program)) {
            let message = format!("`{}` would have no effect: this host does not run {program}", value.path);
            value.key_error(message, "remove it, or change the host's `roles`");
        }
    }
    let mut traits = Traits::read(&table, scope, runs);
    if let Some((_, pool)) = pool.flatten() {
        // Counted before it is made: a large pool of many hosts could fill the memory.
        copied.update(|bytes| bytes + pool.size);
        traits = traits.over(Some(&pool.traits).filter(|_| copied.get() <= MAX_POOL_BYTES)?, runs);
    }
    let pod_slice = table.read("pod_slice", |value| {
        let number = u16::try_from(value.integer()?).ok();
        number.or_else(|| value.reject("no pod range has this slice", "use a number from 0 to 65535"))
    });
    let name = name?;
    Some(StatedHost {
        pod_slice,
        etcd_name: traits.etcd_name.unwrap_or_else(|| name.clone()),
        etcd_data_dir: traits.etcd_data_dir.unwrap_or_else(|| DEFAULT_DATA_DIR.into()),
        name,
        pool: pool.map_or(Some(None), |found| found.map(|(name, _)| Some(name.clone())))?,
        roles: roles?,
        addresses: addresses?,
        labels: traits.labels,
        taints: traits.taints.unwrap_or_default(),
        settings: traits.settings,
    })
}

/// The rest of a name like `[hosts.cp1.example.test]`, which TOML has split at its dots.
fn dotted_name(value: &Value<'_>) -> Option<String> {
    let (mut parts, mut value) = (Vec::new(), value.clone());
    while value.raw().as_table()?.keys().all(|key| key.get_ref() != "addresses") {
        let (part, inner) = value.entries().into_iter().next()?;
        parts.push(part);
        value = inner;
    }
    (!parts.is_empty()).then(|| parts.join("."))
}

pub fn host_address(text: &str) -> Result<IpAddr, Refusal> {
    let ip = values::ip(text)?;
    let is_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local() || ip.is_broadcast(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    if is_local || ip.is_loopback() || ip.is_unspecified() || ip.is_multicast() {
        let help = "use the address of its network interface";
        return refuse(format!("pods and other hosts cannot reach a host at {ip}"), help);
    }
    Ok(ip)
}

fn check_roles(value: &Value<'_>, hosts: &[StatedHost]) {
    let with = |role| hosts.iter().filter(move |host| host.roles.contains(&role));
    for role in [Role::ControlPlane, Role::Etcd].into_iter().filter(|role| with(*role).next().is_none()) {
        let help = format!("add \"{role}\" to the `roles` of one host, or of three");
        value.key_error(format!("no host has the role `{role}`"), help);
    }
    for role in [Role::ControlPlane, Role::Etcd] {
        if let Some(extra) = with(role).nth(MAX_SERVERS) {
            let message = format!("more hosts have the role `{role}` than the limit of {MAX_SERVERS}");
            value.reader.error(&extra.name.place, message, "give it to three or five");
        }
    }
    let members = with(Role::Etcd).count();
    if let Some(last) = with(Role::Etcd).next_back().filter(|_| members % 2 == 0) {
        let fewer = members - 1;
        let message =
            format!("an even number of etcd members ({members}) survives no more failures than {fewer}");
        value.reader.warning(&last.name.place, message, "give the role `etcd` to an odd number of hosts");
    }
}

/// Checks a host against the network, and derives its addresses, role label and taint.
pub fn finish(
    reader: &SpecReader<'_>,
    mut host: StatedHost,
    network: &StatedNetwork,
    kubernetes: Option<Kubernetes>,
) -> Option<Host> {
    for address in &host.addresses {
        network.check_outside(reader, address);
    }
    let addresses: Vec<IpAddr> = host.addresses.iter().map(|address| address.value).collect();
    let in_family = |is_ipv6| addresses.iter().copied().find(|address| address.is_ipv6() == is_ipv6);
    let primary_is_ipv6 = network.families().next()?;
    let Some(address) = in_family(primary_is_ipv6) else {
        let family = if primary_is_ipv6 { "IPv6" } else { "IPv4" };
        let message =
            format!("{} has no {family} address, and the first service range is {family}", host.name.value);
        let help = "add one, or set `network.pods` and `network.services` to ranges of the hosts' family";
        reader.error(&host.addresses.first()?.place, message, help);
        return None;
    };
    let kubernetes = kubernetes?;
    if host.roles.contains(&Role::ControlPlane) {
        let key = kubernetes.control_plane_role().to_owned();
        let is_stated = host.taints.iter().any(|taint| taint.key == key);
        if !host.roles.contains(&Role::Worker) && !is_stated && kubernetes.has_taint_fields() {
            host.taints.insert(Taint { key: key.clone(), value: String::new(), effect: "NoSchedule" });
        }
        host.labels.entry(key).or_default();
    }
    Some(Host {
        name: host.name.value,
        address,
        node_addresses: network.families().filter_map(in_family).collect(),
        addresses: addresses.iter().copied().collect(),
        roles: host.roles,
        labels: host.labels,
        taints: host.taints,
        pod_slice: host.pod_slice,
        etcd_name: host.etcd_name.value,
        etcd_data_dir: host.etcd_data_dir,
        settings: host.settings,
    })
}
