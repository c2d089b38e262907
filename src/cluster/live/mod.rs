//! What the hosts hold against the last render, and the steps from there. `app/remote` does the asking.

mod drift;
mod etcd;
mod guards;
mod keys;
mod machine;
mod objects;
mod planning;
mod readiness;
mod record;
mod supplies;
mod survey;

use std::collections::BTreeMap;

pub use drift::{Difference, Drift};
pub use objects::{ApiState, CORDON_NOTE, NodeState, collection_path, holds, object_path};
pub use planning::{Options, Plan, Sequel};
pub use record::{ClusterRecord, FOLDER, HostRecord, Phase, Record};
pub use survey::{Snapshot, Survey, balancer_script, digests, digests_script, script};
use time::OffsetDateTime;

use crate::base::digest::short_digest;
use crate::cluster::keys::Store;
use crate::cluster::lock::Lock;
use crate::cluster::render::manifest::Manifest;
use crate::cluster::render::{Installed, Output, Rendered, host_file};
use crate::cluster::spec::{Cluster, Host, Role};
use crate::cluster::supply::Stock;

/// The last render.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub cluster: &'a Cluster,
    pub lock: &'a Lock,
    pub store: &'a Store,
    pub rendered: &'a Rendered,
    pub manifest: &'a Manifest,
}

impl<'a> Wanted<'a> {
    /// Each file of a host, by its path there.
    pub fn files_on(self, host: &'a str) -> impl Iterator<Item = (&'a str, &'a Output)> {
        self.manifest.files_on(host).filter_map(move |(path, _)| Some((path, self.file(host, path)?)))
    }

    pub fn file(self, host: &str, path: &str) -> Option<&'a Output> {
        self.rendered.files.get(&host_file(host, path))
    }

    fn digest(self, host: &str, path: &str) -> Option<String> {
        self.file(host, path).map(|file| short_digest(&file.bytes))
    }

    pub fn services_on(self, host: &str) -> &'a [Installed] {
        self.rendered.installed.get(host).map_or(&[], Vec::as_slice)
    }
}

/// Whether a host keeps the cluster's record, and the lease that keeps a second `apply` out.
pub fn is_keeper(host: &Host) -> bool {
    host.has(Role::ControlPlane) || host.has(Role::Etcd)
}

/// What the hosts and the API have said.
pub struct Found {
    /// By host. Those that have left the spec are among them.
    pub surveys: BTreeMap<String, Survey>,
    /// By host of the spec, or balancer: why it did not answer.
    pub unreachable: BTreeMap<String, String>,
    pub balancers: BTreeMap<String, Survey>,
    /// None while no apiserver answers.
    pub api: Option<ApiState>,
    /// What the spec's folder of programs offers, or why it cannot be read.
    pub folder: Option<Result<Stock, String>>,
    /// When the asking began, and when it ended.
    pub now: OffsetDateTime,
    pub until: OffsetDateTime,
}

impl Found {
    /// The newest of the keepers' copies.
    pub fn record(&self, wanted: Wanted<'_>) -> Option<&ClusterRecord> {
        let copies = self.surveys.values().filter_map(|survey| survey.cluster_record.as_ref());
        copies.filter(|record| record.cluster == wanted.lock.cluster.id).max_by_key(|record| record.serial)
    }

    /// The newest that a member's timer has taken, with its host.
    pub fn newest_snapshot(&self) -> Option<(&str, &Snapshot)> {
        let all =
            self.surveys.iter().filter_map(|(host, survey)| Some((host.as_str(), survey.snapshot.as_ref()?)));
        all.max_by_key(|(_, snapshot)| snapshot.age.checked_neg())
    }

    /// Puts each renamed machine's survey under its old name, and a blank one under the new. Gives both names.
    pub fn part_renamed(&mut self, wanted: Wanted<'_>) -> Vec<(String, String)> {
        let mut renamed = Vec::new();
        for host in &wanted.cluster.hosts {
            let Some(survey) = self.surveys.get_mut(&host.name) else { continue };
            let record = survey.record.as_ref().filter(|record| record.cluster == wanted.lock.cluster.id);
            let Some(old) =
                record.map(|record| record.host.clone()).filter(|old| wanted.cluster.host(old).is_none())
            else {
                continue;
            };
            let blank = survey.of_the_bare_machine();
            let survey = std::mem::replace(survey, blank);
            self.surveys.insert(old.clone(), survey);
            renamed.push((old, host.name.clone()));
        }
        renamed
    }
}
