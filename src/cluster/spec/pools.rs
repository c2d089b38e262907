//! The `[pools.NAME]` tables: what several hosts share.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::hosts::StatedHost;
use super::settings::Scope;
use super::traits::{self, Traits};
use super::tree::{At, Key, Kind, SpecReader, Value, suggest};
use super::{AutoscaledPool, Host, Role, values};
use crate::base::{Place, Refusal, refuse};
use crate::release::{Kubernetes, Program};

/// Each unknown name is compared with them all.
const MAX_POOLS: usize = 1000;

pub const POOL: Key = Key::new("NAME", Kind::Table(KEYS))
    .about("Whatever a host takes, but addresses. It wins over the cluster's settings, and a host's own win over it.");

const KEYS: &[Key] = &[
    Key::new("autoscaled", Kind::Boolean).default("false").about(
        "Workers that the spec does not name may join it, with a token from export cloud-init --pool.",
    ),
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

/// By name as it is written.
pub type Pools = BTreeMap<String, StatedPool>;

pub struct StatedPool {
    place: Place,
    /// Absent if it states none, or bad ones.
    pub roles: Option<BTreeSet<Role>>,
    pub has_bad_roles: bool,
    pub traits: Traits,
    /// About how many bytes those take.
    pub size: usize,
    is_autoscaled: bool,
    /// The path of each key that needs a program.
    needs: Vec<(At<String>, Program)>,
}

pub fn read(value: &Value<'_>, scope: &Scope<'_>) -> Pools {
    let entries = value.entries();
    if entries.len() > MAX_POOLS {
        let message = format!("the spec has {} pools, and the limit is {MAX_POOLS}", entries.len());
        value.key_error(message, "give hosts that are alike one pool");
    }
    let entries = entries.iter().take(MAX_POOLS);
    entries.map(|(name, pool)| ((*name).to_owned(), read_pool(name, pool, scope))).collect()
}

fn read_pool(name: &str, value: &Value<'_>, scope: &Scope<'_>) -> StatedPool {
    value.check_key(values::plain_name(name, "-_."));
    let table =
        value.table().without("addresses", "addresses belong to one host: state them in `[hosts.NAME]`");
    let roles = traits::roles(&table, None);
    let is_autoscaled = table.read_or_default("autoscaled", |stated| {
        let is_on = stated.boolean()?;
        if is_on {
            value.check_key(group_name(name));
            check_release(stated, scope);
        }
        Some(is_on)
    });
    let is_more_than_worker = roles.iter().flatten().any(|role| *role != Role::Worker);
    if let Some(stated) = table.get("roles").filter(|_| is_autoscaled && is_more_than_worker) {
        let message = "only workers can join with a token: the other roles need certificates made ahead";
        stated.key_error(message, "remove `roles` or `autoscaled`");
    }
    let need = |(key, program)| {
        table.get(key).map(|value| (At { value: value.path.to_string(), place: value.key_place() }, program))
    };
    let traits = Traits::read(&table, scope, |_| true);
    StatedPool {
        place: value.key_place(),
        has_bad_roles: roles.is_none() && table.get("roles").is_some(),
        roles,
        size: traits.size(),
        traits,
        is_autoscaled,
        needs: traits::program_keys().filter_map(need).collect(),
    }
}

/// The name ends up in the group of the pool's tokens, and the apiserver takes few signs there.
fn group_name(name: &str) -> Result<(), Refusal> {
    if values::is_word(name, "-") && name.len() <= 63 && name == name.to_lowercase() {
        return Ok(());
    }
    refuse(
        format!("{name:?} cannot name an autoscaled pool"),
        "use up to 63 lower-case letters, digits and `-`",
    )
}

fn check_release(value: &Value<'_>, scope: &Scope<'_>) -> Option<()> {
    let installer = scope.installer;
    if installer.is_kubeadm() {
        return installer.needs(
            value,
            Kubernetes::kubeadm_patches_kubelet,
            "kubeadm's patches for the kubelet",
        );
    }
    installer.needs(value, Kubernetes::has_stable_certificates_api, "the stable certificates API")
}

/// The pool that a host's `pool` names.
pub fn find<'p>(value: &Value<'_>, pools: &'p Pools) -> Option<(&'p String, &'p StatedPool)> {
    let name = value.text()?;
    pools.get_key_value(name).or_else(|| {
        let help = match Vec::from_iter(pools.keys().map(String::as_str)) {
            _ if value.reader.has_given_up() => return None,
            names if names.is_empty() => format!("add a table `[pools.{name}]`"),
            names => suggest(name, &names),
        };
        value.reject(format!("there is no pool {name:?}"), help)
    })
}

/// Reports what would be dropped without a word. `hosts` are all of the spec's.
pub fn check_use(reader: &SpecReader<'_>, pools: &Pools, hosts: &[StatedHost]) {
    let mut roles: BTreeMap<&str, BTreeSet<Role>> = BTreeMap::new();
    for (pool, host) in hosts.iter().filter_map(|host| Some((host.pool.as_deref()?, host))) {
        roles.entry(pool).or_default().extend(&host.roles);
    }
    for (name, pool) in pools {
        let mut roles = roles.remove(name.as_str()).unwrap_or_default();
        roles.extend(pool.is_autoscaled.then_some(Role::Worker));
        if roles.is_empty() {
            let help = format!("add `pool = \"{name}\"` to a host, or `autoscaled = true` to the pool");
            reader.warning(&pool.place, format!("no host is in the pool {name}"), help);
            continue;
        }
        for (key, program) in
            pool.needs.iter().filter(|(_, program)| !roles.iter().any(|it| it.runs(*program)))
        {
            let message =
                format!("`{}` would have no effect: no host of this pool runs {program}", key.value);
            reader.error(&key.place, message, "remove it, or change the `roles`");
        }
    }
}

pub fn autoscaled(pools: Pools, is_ipv6: bool) -> Vec<AutoscaledPool> {
    let address: IpAddr = if is_ipv6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
    let finish = |(name, pool): (String, StatedPool)| {
        let traits = Traits::default().over(&pool.traits, |program| Role::Worker.runs(program));
        let machine = Host {
            pod_slice: None,
            name: AutoscaledPool::machine_name(&name),
            address,
            node_addresses: Vec::new(),
            addresses: BTreeSet::new(),
            roles: [Role::Worker].into(),
            labels: traits.labels,
            taints: traits.taints.unwrap_or_default(),
            etcd_name: String::new(),
            etcd_data_dir: String::new(),
            settings: traits.settings,
        };
        AutoscaledPool { name, machine }
    };
    pools.into_iter().filter(|(_, pool)| pool.is_autoscaled).map(finish).collect()
}
