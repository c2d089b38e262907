//! From what was found to steps. The hosts take the place of an earlier render, so the steps are those of `render`.

use std::collections::{BTreeMap, BTreeSet};

use super::etcd::{self, Membership};
use super::record::{ClusterRecord, HostRecord, Phase, is_host_name};
use super::{Difference, Drift, Found, Wanted, guards, keys, objects, readiness, supplies};
use crate::base::digest::short_digest;
use crate::base::{Refusal, refuse};
use crate::cluster::keys::Secret;
use crate::cluster::lock::Lock;
use crate::cluster::plan::{self, Change, Facts, Health, Lacks, Need, STORED_CONFIG, Snapshot, Step};
use crate::cluster::render::manifest::{FileRecord, Manifest, NodeRecord, ServiceRecord};
use crate::cluster::render::services::{APISERVER, ETCD, KUBELET, PROXY};
use crate::cluster::render::{BALANCER_CONFIG, BALANCER_PATH, host_file};
use crate::cluster::spec::Install;
use crate::release::{Etcd, Kubernetes};

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub allows_older: bool,
}

pub struct Plan {
    pub steps: Vec<Step>,
    /// What the machines lack for them.
    pub problems: Vec<String>,
    pub sequel: Sequel,
    /// For each host of the spec that answered: what to record there before it is touched.
    pub records: BTreeMap<String, HostRecord>,
    /// To record before the first step, or before `replaces_data_from` if that is set.
    pub record: ClusterRecord,
    /// In a restore: the first step after which there is no way back.
    pub replaces_data_from: Option<usize>,
}

/// What follows the last step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequel {
    /// The hosts have the render.
    Settled,
    /// The rest can be planned only then.
    PlanAgain,
}

struct Planner<'a> {
    wanted: Wanted<'a>,
    found: &'a Found,
    record: Option<ClusterRecord>,
    drifts: BTreeMap<String, Drift>,
    lacks: Lacks,
    /// By host: what keeps it from getting those.
    shortages: BTreeMap<String, Vec<String>>,
}

impl Plan {
    pub fn to_apply(wanted: Wanted<'_>, found: &Found, options: Options) -> Result<Self, Refusal> {
        let mut planner = Planner::new(wanted, found, options, false)?;
        if planner.record.as_ref().is_some_and(|record| record.phase == Phase::Restoring) {
            let help = "run `clustergen restore` again, with the same snapshot";
            return refuse("a restore was interrupted, so etcd's members may hold different data", help);
        }
        if let Some(steps) = planner.swap() {
            if let Some((host, reason)) = found.unreachable.first_key_value() {
                return refuse(
                    format!("cannot reach {host}: {reason}"),
                    "the swap needs every host, since the new apiservers turn an old kubelet away",
                );
            }
            let steps = plan::supplied(wanted.cluster, &planner.lacks, steps);
            return Ok(planner.into_plan(steps, Phase::Swapping, Sequel::Settled));
        }
        planner.check_distance(found.api.is_some())?;
        let membership = etcd::membership(wanted, found, planner.record.as_ref(), &mut planner.drifts)?;
        planner.learn_of_leavers(&membership);
        let mut steps = plan::supplied(wanted.cluster, &planner.lacks, planner.rollout(&membership));
        let mut sequel = Sequel::Settled;
        if membership.is_in_doubt {
            let last = steps.iter().rposition(|step| step.finishes.contains(&ETCD.name));
            steps.truncate(last.map_or(0, |last| last + 1));
            sequel = Sequel::PlanAgain;
        }
        let phase = if membership.is_founding { Phase::Founding } else { Phase::Running };
        Ok(planner.into_plan(steps, phase, sequel))
    }

    pub fn to_restore(
        wanted: Wanted<'_>,
        found: &Found,
        options: Options,
        snapshot: &Snapshot,
    ) -> Result<Self, Refusal> {
        let locked = &wanted.lock.cluster;
        if !locked.etcd.version.has_v3_api() {
            return refuse(
                "etcd 2 has no snapshots",
                "follow etcd's guide to disaster recovery, with --force-new-cluster",
            );
        }
        let mut planner = Planner::new(wanted, found, options, locked.etcd.version.restores_with_etcdutl())?;
        planner.check_distance(false)?;
        // Each remembers things that the snapshot does not have.
        for (host, drift) in &mut planner.drifts {
            wanted.services_on(host).iter().filter(|one| one.service.program().is_some()).for_each(|one| {
                let is_addon = one.service == PROXY && locked.install == Install::Kubeadm;
                drift.owe(one.service.name, if is_addon { Need::Reconfigure } else { Need::Restart });
            });
            if locked.install == Install::Kubeadm && *host == locked.first_control_plane {
                drift.owe(STORED_CONFIG, Need::Reconfigure);
            }
        }
        let facts = planner.facts(&Membership::default());
        let [reading, replacing] = plan::restore(wanted.cluster, locked, wanted.rendered, &facts, snapshot);
        // The rest follows with the next plan.
        for lack in planner.lacks.values_mut() {
            lack.binaries.retain(|binary| binary.service == ETCD.name);
            lack.needs_images = false;
        }
        let steps = plan::supplied(wanted.cluster, &planner.lacks, [&reading[..], &replacing].concat());
        let replaces_data_from = Some(steps.len() - replacing.len());
        let plan = planner.into_plan(steps, Phase::Restoring, Sequel::PlanAgain);
        Ok(Self { replaces_data_from, ..plan })
    }
}

impl Wanted<'_> {
    pub(super) fn balancer_digest(self) -> Option<String> {
        self.rendered.files.get(BALANCER_PATH).map(|file| short_digest(&file.bytes))
    }
}

impl<'a> Planner<'a> {
    fn new(
        wanted: Wanted<'a>,
        found: &'a Found,
        options: Options,
        needs_etcdutl: bool,
    ) -> Result<Self, Refusal> {
        guards::check_hosts(wanted, found)?;
        let record = found.record(wanted);
        if let Some(record) = record.filter(|_| !options.allows_older) {
            guards::check_revision(wanted, record)?;
        }
        let (mut lacks, mut shortages) = (Lacks::new(), BTreeMap::new());
        for (host, survey) in
            wanted.cluster.hosts.iter().filter_map(|host| Some((host, found.surveys.get(&host.name)?)))
        {
            let (lack, shortage) = supplies::lack(wanted, found, host, survey, needs_etcdutl);
            lacks.insert(host.name.clone(), lack);
            shortages.insert(host.name.clone(), shortage);
        }
        Ok(Self {
            wanted,
            found,
            record: record.cloned(),
            drifts: Drift::of_all(wanted, found),
            lacks,
            shortages,
        })
    }

    fn check_distance(&self, has_api: bool) -> Result<(), Refusal> {
        let (wanted, found, old) = (self.wanted, self.found, self.old_lock());
        keys::check_stages(wanted, found, self.record.as_ref())?;
        if !has_api {
            keys::check_nothing_to_store_again(wanted, found, &old.keys)?;
        }
        guards::check_versions(wanted, &self.drifts)?;
        old.cluster.check_way_to(&wanted.lock.cluster, wanted.cluster)
    }

    /// Without a record, only etcd's list tells of a host that has left the spec.
    fn learn_of_leavers(&mut self, membership: &Membership) {
        let removed = membership.changes.removed.iter().map(|(host, _)| host);
        for host in removed.filter(|host| is_host_name(host) && self.wanted.cluster.host(host).is_none()) {
            let node = self.found.api.as_ref().and_then(|api| api.nodes.get(host));
            let known = self.record.get_or_insert_default().hosts.entry(host.clone()).or_default();
            known.services.extend(node.map(|_| KUBELET.name.to_owned()));
        }
    }

    /// The steps after `import`, unless they have been followed.
    fn swap(&mut self) -> Option<Vec<Step>> {
        let Wanted { cluster, lock, rendered, .. } = self.wanted;
        let old = lock.cluster.pending_swap.as_ref()?;
        let is_rendered = |drift: &Drift| drift.files.is_empty();
        if self
            .record
            .as_ref()
            .map_or_else(|| self.drifts.values().all(is_rendered), |record| record.phase != Phase::Swapping)
        {
            return None;
        }
        for (host, drift) in &mut self.drifts {
            self.wanted.services_on(host).iter().for_each(|one| drift.owe(one.service.name, Need::Restart));
        }
        Some(plan::swap(cluster, lock, rendered, old, true))
    }

    fn rollout(&self, membership: &Membership) -> Vec<Step> {
        let Wanted { cluster, lock, rendered, manifest, store } = self.wanted;
        let is_bare = |(host, drift): (&String, &Drift)| {
            let is_absent = |name| drift.of(name).health <= Health::Stopped && !drift.of(name).was_begun;
            !self.found.surveys[host].has_etcd_data
                && self
                    .wanted
                    .services_on(host)
                    .iter()
                    .filter(|one| one.service.program().is_some())
                    .all(|one| one.files.is_empty() || is_absent(one.service.name))
        };
        if membership.is_founding && self.found.unreachable.is_empty() && self.drifts.iter().all(is_bare) {
            return plan::on_ready_hosts(cluster, &lock.cluster, rendered);
        }
        let old_lock = self.old_lock();

        plan::rollout(&Change {
            cluster,
            old_lock: &old_lock,
            new_lock: lock,
            old: &self.old_manifest(membership),
            new: manifest,
            rendered,
            members: &membership.changes,
            wiped: &BTreeSet::new(),
            etcd_is_down: membership.is_down,
            encrypted_resources: &store.encrypted_resources,
            facts: Some(&self.facts(membership)),
        })
    }

    fn facts(&self, membership: &Membership) -> Facts {
        let nodes = || self.found.api.iter().flat_map(|api| &api.nodes);
        Facts {
            services: self
                .drifts
                .iter()
                .map(|(host, drift)| (host.clone(), drift.services.clone()))
                .collect(),
            is_founding: membership.is_founding,
            has_begun_to_drop_a_key: keys::some_host_has(self.wanted, self.found, Secret::Encryption),
            late_leavers: membership.late_leavers.clone(),
            ready: self
                .found
                .api
                .as_ref()
                .map(|_| nodes().filter(|(_, node)| node.is_ready).map(|(name, _)| name.clone()).collect()),
            cordoned: nodes()
                .filter(|(_, node)| node.is_cordoned_by_us)
                .map(|(name, _)| name.clone())
                .collect(),
        }
    }

    fn old_lock(&self) -> Lock {
        let mut lock = self.wanted.lock.clone();
        lock.keys = keys::before(self.wanted, self.found, self.record.as_ref());
        let old = &mut lock.cluster;
        let oldest = |service: &str| {
            self.drifts.values().filter_map(|drift| drift.versions.get(service)).min().copied()
        };
        old.etcd.version = oldest(ETCD.name).map_or(old.etcd.version, Etcd);
        old.kubernetes = oldest(APISERVER.name).map_or(old.kubernetes, Kubernetes);
        if let Some(record) = &self.record {
            // Only a run that has finished leaves these.
            if let Some(install) = record.install {
                (old.install, old.plugin, old.floating) = (install, record.plugin, record.floating);
            }
            old.network = record.network.clone().unwrap_or_else(|| old.network.clone());
            old.endpoint = record.endpoint.clone().unwrap_or_else(|| old.endpoint.clone());
            old.hosts
                .extend(record.hosts.iter().filter_map(|(name, known)| Some((name.clone(), known.address?))));
        }
        lock
    }

    /// The render, but for what differs on the hosts and in the API.
    fn old_manifest(&self, membership: &Membership) -> Manifest {
        let (wanted, api) = (self.wanted, self.found.api.as_ref());
        let mut old = wanted.manifest.clone();
        let other = FileRecord { digest: String::new(), private: false };
        let mut ran: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
        for (host, drift) in &self.drifts {
            for (path, difference) in &drift.files {
                match difference {
                    Difference::Missing => old.files.remove(&host_file(host, path)),
                    _ => old.files.insert(host_file(host, path), other.clone()),
                };
            }
            ran.entry(host).or_default().extend(drift.record.services.keys().chain(drift.record.owed.keys()));
        }
        for (host, known) in self.record.iter().flat_map(|record| &record.hosts) {
            if !self.found.unreachable.contains_key(host) {
                ran.entry(host).or_default().extend(&known.services);
            }
        }
        for (host, names) in ran {
            let records = old.services.entry(host.clone()).or_default();
            for name in names.into_iter().filter(|name| *name != STORED_CONFIG) {
                if records.iter().all(|record| record.name != *name) {
                    records.push(ServiceRecord { name: name.clone(), ..ServiceRecord::default() });
                }
            }
        }

        old.nodes.clear();
        for host in wanted.cluster.nodes() {
            let marks =
                objects::marks(wanted, host, api, self.record.as_ref(), self.drifts.contains_key(&host.name));
            if !marks.is_empty() {
                old.nodes.insert(host.name.clone(), NodeRecord { marks, other_settings: None });
            }
        }
        old.objects.extend(self.record.iter().flat_map(|record| record.objects.iter().cloned()));
        if api.is_none_or(|api| !api.stale.is_empty()) {
            old.files.retain(|path, _| !path.starts_with("cluster/"));
        }
        if membership.is_founding || self.balancer_is_stale() {
            old.files.remove(BALANCER_PATH);
        }
        old
    }

    fn balancer_is_stale(&self) -> bool {
        let rendered = self.wanted.balancer_digest();
        // Its config may have been copied, and not loaded.
        let is_unfinished = self.record.as_ref().is_some_and(|record| record.balancer != rendered);
        is_unfinished
            || self.found.balancers.values().any(|survey| {
                survey.files.get(BALANCER_CONFIG).map(|file| &file.digest) != rendered.as_ref()
                    || survey.unit_health("haproxy") != Health::Healthy
            })
    }

    fn into_plan(self, steps: Vec<Step>, phase: Phase, sequel: Sequel) -> Plan {
        let Self { wanted, found, .. } = self;
        let mut record = self.record.clone().unwrap_or_default();
        if self.record.is_none() && phase == Phase::Running && !self.balancer_is_stale() {
            record.balancer = wanted.balancer_digest();
        }
        record.widen(wanted);
        record.phase = phase;
        record.keys_before =
            (phase != Phase::Swapping).then(|| keys::before(wanted, found, self.record.as_ref()));
        let problems = readiness::problems(wanted, found, &self.drifts, &steps, self.shortages);
        let in_spec = self.drifts.into_iter().filter(|(host, _)| wanted.cluster.host(host).is_some());
        let records = in_spec.map(|(host, drift)| (host, drift.record)).collect();
        Plan { steps, problems, sequel, records, record, replaces_data_from: None }
    }
}
