//! What a host and a pool can both state.

use std::collections::{BTreeMap, BTreeSet};

use super::settings::{self, ARGS, CONFIG, Scope};
use super::tree::{At, Key, Kind, Table};
use super::{Role, Settings, Taint, labels, table_name, values};
use crate::release::{Kubernetes, Program};

pub const DEFAULT_DATA_DIR: &str = "/var/lib/etcd";

pub const ROLES: Key = Key::new("roles", Kind::List(&Kind::Choice(|| Role::ALL.map(Role::name).into())))
    .about("By default worker; a cluster's only host has all three.");
pub const LABELS: Key =
    Key::new("labels", Kind::Map(&Key::new("KEY", Kind::Scalar))).about("The node's labels.");
pub const TAINTS: Key =
    Key::new("taints", Kind::TEXTS).about("The node's taints, like dedicated=batch:NoSchedule.");
pub const ETCD: Key = Key::new("etcd", Kind::Table(ETCD_KEYS)).about("The host's etcd member.");
pub const APISERVER: Key = Key::new("apiserver", Kind::Table(&[ARGS])).about("The host's kube-apiserver.");
pub const CONTROLLER_MANAGER: Key =
    Key::new("controller_manager", Kind::Table(&[ARGS])).about("The host's kube-controller-manager.");
pub const SCHEDULER: Key =
    Key::new("scheduler", Kind::Table(&[ARGS, CONFIG])).about("The host's kube-scheduler.");
pub const KUBELET: Key = Key::new("kubelet", Kind::Table(&[ARGS, CONFIG])).about("The host's kubelet.");
pub const PROXY: Key = Key::new("proxy", Kind::Table(&[ARGS, CONFIG])).about("The host's kube-proxy.");

const ETCD_KEYS: &[Key] = &[
    Key::new("name", Kind::Text).about("The member's name. By default the host's."),
    Key::new("data_dir", Kind::Text).default(DEFAULT_DATA_DIR).about("Where it keeps its data."),
    ARGS,
];

#[derive(Clone, Default)]
pub struct Traits {
    pub labels: BTreeMap<String, String>,
    pub taints: Option<BTreeSet<Taint>>,
    pub etcd_name: Option<At<String>>,
    pub etcd_data_dir: Option<String>,
    pub settings: BTreeMap<Program, Settings>,
}

/// The roles that a table states, or else `inherited`. None if they are bad.
pub fn roles(table: &Table<'_>, inherited: Option<BTreeSet<Role>>) -> Option<BTreeSet<Role>> {
    let Some(value) = table.get(ROLES.name) else { return inherited };
    value.non_empty_list(|item| item.choice(&Role::ALL, Role::name)).map(BTreeSet::from_iter)
}

/// The keys that matter only where a program runs.
pub fn program_keys() -> impl Iterator<Item = (&'static str, Program)> {
    let tables = Program::ALL.map(|program| (table_name(program), program));
    [(LABELS.name, Program::Kubelet), (TAINTS.name, Program::Kubelet)].into_iter().chain(tables)
}

impl Traits {
    /// Reads what concerns the programs that are `wanted`.
    pub fn read(table: &Table<'_>, scope: &Scope<'_>, wanted: impl Fn(Program) -> bool) -> Self {
        let get = |key, program| table.get(key).filter(|_| wanted(program));
        let mut traits = Self {
            labels: get(LABELS.name, Program::Kubelet)
                .map(|value| labels::labels(&value))
                .unwrap_or_default(),
            taints: get(TAINTS.name, Program::Kubelet).and_then(|value| {
                scope.installer.needs(
                    &value,
                    Kubernetes::has_taint_fields,
                    "taints as a field of the Node",
                )?;
                labels::taints(&value)
            }),
            ..Self::default()
        };
        for program in Program::ALL {
            let Some(table) = get(table_name(program), program).map(|value| value.table()) else { continue };
            if program == Program::Etcd {
                traits.etcd_name =
                    table.read("name", |value| value.parse_at(|text| values::plain_name(text, "-_.")));
                traits.etcd_data_dir = table.get("data_dir").and_then(|value| value.parse(values::host_path));
            }
            traits.settings.insert(program, settings::read(&table, program, scope));
        }
        traits
    }

    pub fn size(&self) -> usize {
        let labels = self.labels.iter().map(|(key, value)| key.len() + value.len());
        let taints = self.taints.iter().flatten().map(|taint| taint.key.len() + taint.value.len());
        labels.chain(taints).chain(self.settings.values().map(Settings::size)).sum()
    }

    /// These on top of a pool's, of which only what concerns a program that the host `runs` is taken.
    pub fn over(self, pool: &Self, runs: impl Fn(Program) -> bool) -> Self {
        let mut all = pool.clone();
        all.settings.retain(|program, _| runs(*program));
        if !runs(Program::Kubelet) {
            (all.labels, all.taints) = Default::default();
        }
        all.labels.extend(self.labels);
        for (program, own) in &self.settings {
            all.settings.entry(*program).or_default().overlay(own);
        }
        Self {
            taints: self.taints.or(all.taints),
            etcd_name: self.etcd_name.or(all.etcd_name),
            etcd_data_dir: self.etcd_data_dir.or(all.etcd_data_dir),
            ..all
        }
    }
}
