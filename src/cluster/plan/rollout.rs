//! The steps that bring a running cluster from one render to the next, keeping it up.

use std::collections::{BTreeMap, BTreeSet};

use super::action::{Action, Condition};
use super::units::{self, LET_BALANCER_NOTICE};
use super::{Facts, Health, Lack, Lacks, Need, Step, Steps, pod_network, supplied};

use crate::cluster::keys::{Authority, Keyset, Secret};
use crate::cluster::lock::{Lock, LockedCluster, MemberChanges};
use crate::cluster::pki::Leaf;
use crate::cluster::render::manifest::Manifest;
use crate::cluster::render::services::{
    self, APISERVER, CONTROLLER_MANAGER, ETCD, KUBELET, NODE, Probe, SCHEDULER, Service, Start,
};
use crate::cluster::render::systemd::{IN_PLACE_OF_PACKAGES, unit_of};
use crate::cluster::render::{BALANCER_PATH, Rendered};
use crate::cluster::spec::{Address, Cluster, Host, Install, Role};
use crate::release::Program;

const CONTROLLERS: [&Service; 2] = [CONTROLLER_MANAGER, SCHEDULER];

pub struct Change<'a> {
    pub cluster: &'a Cluster,
    pub old_lock: &'a Lock,
    pub new_lock: &'a Lock,
    pub old: &'a Manifest,
    pub new: &'a Manifest,
    pub rendered: &'a Rendered,
    pub members: &'a MemberChanges,
    /// Hosts that lost their disks, and so have no files and run nothing.
    pub wiped: &'a BTreeSet<String>,
    /// etcd's members cannot be expected to reach each other, as when their certificates have expired.
    pub etcd_is_down: bool,
    pub encrypted_resources: &'a [String],
    /// If the old side is what the hosts hold, and no render.
    pub facts: Option<&'a Facts>,
}

pub(super) struct Rollout<'a> {
    pub change: &'a Change<'a>,
    pub cluster: &'a Cluster,
    /// The cluster in the old lock, and in the new one.
    pub before: &'a LockedCluster,
    pub after: &'a LockedCluster,
    pub steps: Steps,
    /// By host: the changed files that no step has copied yet.
    undelivered: BTreeMap<&'a str, BTreeSet<&'a str>>,
    balancer_is_stale: bool,
    pub objects_are_stale: bool,
}

/// Servers go before their clients, and what is new starts before what it replaces stops.
pub fn rollout(change: &Change<'_>) -> Vec<Step> {
    let undelivered = change.cluster.hosts.iter().map(|host| {
        let (name, is_wiped) = (host.name.as_str(), change.wiped.contains(&host.name));
        let old: BTreeMap<_, _> = change.old.files_on(name).filter(|_| !is_wiped).collect();
        let changed = change.new.files_on(name).filter(|(path, new)| old.get(path) != Some(new));
        (name, changed.map(|(path, _)| path).collect())
    });
    let mut rollout = Rollout {
        change,
        cluster: change.cluster,
        before: &change.old_lock.cluster,
        after: &change.new_lock.cluster,
        steps: Steps::default(),
        undelivered: undelivered.collect(),
        balancer_is_stale: change.has_changed(BALANCER_PATH),
        objects_are_stale: change
            .new
            .files
            .keys()
            .any(|path| path.starts_with("cluster/") && change.has_changed(path)),
    };
    rollout.new_endpoint();
    rollout.before_rotation();
    rollout.remove_members();
    rollout.retire_predecessors();
    rollout.new_addresses(true);
    rollout.on_every_host(&change.rendered.starting(Start::BeforeEtcd));
    rollout.update_members();
    rollout.new_addresses(false);
    rollout.on_every_host(&change.rendered.starting(Start::BeforeControlPlane));
    match change.cluster.install {
        Install::Systemd => {
            rollout.control_planes();
            // Nodes may need a new grant.
            rollout.apply_objects();
            rollout.on_every_host(&NODE);
        }
        Install::Kubeadm => {
            rollout.through_kubeadm();
            rollout.apply_objects();
        }
    }
    rollout.on_every_host(&change.rendered.starting(Start::AfterNodes));
    rollout.uncordon();
    rollout.mark_nodes();
    rollout.delete_objects();
    rollout.remove_late_leavers();
    rollout.retire();
    rollout.steps.extend(pod_network::prune_routes(change));
    rollout.copy_the_rest();
    rollout.after_rotation();
    rollout.prune_snapshots();
    rollout.people();
    rollout.steps.extend(pod_network::after_change(change));
    rollout.steps = change.minding_units(std::mem::take(&mut rollout.steps));
    match change.facts {
        // The hosts show what they lack.
        Some(_) => rollout.steps.0,
        None => supplied(change.cluster, &rollout.lacks(), rollout.steps.0),
    }
}

/// Stands in for a render whose folder was deleted: the same services at the old lock's versions, with other files.
pub fn unknown_render(
    cluster: &Cluster,
    new: &Manifest,
    old_lock: &Lock,
    members: &MemberChanges,
) -> Manifest {
    let mut services = new.services.clone();
    services.retain(|host, _| old_lock.cluster.hosts.contains_key(host));
    for (host, records) in &mut services {
        records.retain(|record| record.name != ETCD.name || !members.added.contains(host));
        for record in records {
            if let Some(service) = services::ALL.iter().find(|service| service.name == record.name) {
                record.version = (service.version)(cluster, &old_lock.cluster);
            }
            record.settings.clear();
        }
    }
    Manifest { services, ..Manifest::default() }
}

impl Change<'_> {
    /// What the old lock and the new one say of a shared key.
    pub(super) fn keys(&self, secret: Secret) -> [Option<&Keyset<String>>; 2] {
        [self.old_lock, self.new_lock].map(|lock| lock.keys.get(secret.name()))
    }

    pub(super) fn differs_on(&self, host: &Host, path: &str) -> bool {
        self.old.file_on(&host.name, path) != self.new.file_on(&host.name, path)
    }

    /// The paths that a host had and is to have no more.
    pub(super) fn gone_from<'a>(&'a self, host: &'a str) -> impl Iterator<Item = &'a str> {
        let gone = self
            .old
            .files_on(host)
            .map(|(path, _)| path)
            .filter(|path| self.new.file_on(host, path).is_none());
        gone.filter(|path| {
            let mut kept = self.left_to_the_user(host).flat_map(|one| one.left_behind);
            let stands_in =
                IN_PLACE_OF_PACKAGES.contains(path) && self.new.service(host, KUBELET.name).is_some();
            !stands_in && !kept.any(|start| path.starts_with(start))
        })
    }

    /// The services that a node cannot do without, and that the spec no longer sees to.
    pub(super) fn left_to_the_user(&self, host: &str) -> impl Iterator<Item = &'static Service> {
        let runs = move |service: &Service| self.new.service(host, service.name).is_some();
        services::ALL.iter().copied().filter(move |one| {
            !one.left_behind.is_empty()
                && runs(KUBELET)
                && !runs(one)
                && self.old.service(host, one.name).is_some()
        })
    }

    pub(super) fn has_changed(&self, path: &str) -> bool {
        self.new.files.get(path).is_some_and(|new| self.old.files.get(path) != Some(new))
    }

    pub(super) fn is_minor_upgrade(&self) -> bool {
        self.old_lock.cluster.kubernetes.line() != self.new_lock.cluster.kubernetes.line()
    }
}

impl<'a> Rollout<'a> {
    pub(super) fn need(&self, host: &Host, service: &Service) -> Need {
        let has_new_inputs = |differ| self.change.has_new_inputs(host, service, differ);
        let (Change { old, new, wiped, facts, .. }, host) = (self.change, &host.name);
        if let Some(facts) = facts {
            return new
                .service(host, service.name)
                .map_or(Need::Nothing, |_| facts.of(host, service.name).need);
        }
        let runs_the_same = || old.running_settings(host, service) == new.running_settings(host, service);
        let before = old.service(host, service.name).filter(|_| !wiped.contains(host));
        match (before, new.service(host, service.name)) {
            (_, None) => Need::Nothing,
            (None, Some(_)) => Need::Start,
            (Some(old), Some(new)) if old.version != new.version => Need::Upgrade,
            (Some(old), Some(new)) if old.settings != new.settings && !runs_the_same() => Need::Reconfigure,
            (Some(old), Some(new)) if has_new_inputs(old.inputs != new.inputs) => Need::Restart,
            _ => Need::Nothing,
        }
    }

    /// What the services need that start, or get another version.
    fn lacks(&self) -> Lacks {
        let lack = |host: &Host| {
            let mut due = self.change.rendered.services.clone();
            due.retain(|service| self.need(host, service) >= Need::Upgrade);
            let is_due = |name: &str| due.iter().any(|service| service.name == name);
            let lack = Lack::of(self.cluster, self.after.etcd.version, host, is_due);
            (host.name.clone(), Lack { is_node: self.need(host, KUBELET) != Need::Start, ..lack })
        };
        let is_supplied = self.cluster.prepares_hosts || self.cluster.programs.is_some();
        self.cluster.hosts.iter().filter(|_| is_supplied).map(lack).collect()
    }

    /// Steps that come from two renders take everything to work.
    pub(super) fn health(&self, host: &Host, service: &Service) -> Health {
        self.change.facts.map_or(Health::Healthy, |facts| facts.of(&host.name, service.name).health)
    }

    pub(super) fn was_begun(&self, host: &Host, service: &Service) -> bool {
        self.change.facts.is_some_and(|facts| facts.of(&host.name, service.name).was_begun)
    }

    pub(super) fn can_reach(&self, host: &str) -> bool {
        self.change.facts.is_none_or(|facts| facts.reaches(host))
    }

    /// A repair comes before anything that works is stopped.
    pub(super) fn unwell_first<'h>(
        &self,
        hosts: impl Iterator<Item = &'h Host>,
        service: &Service,
    ) -> Vec<&'h Host> {
        let mut hosts: Vec<&Host> = hosts.collect();
        hosts.sort_by_key(|host| self.health(host, service));
        hosts
    }

    /// Whether the old files are known to have worked, and no new program or data stands in their way.
    pub(super) fn can_undo(&self, host: &Host, services: &[&Service]) -> bool {
        let worked = |service: &Service| {
            self.health(host, service) == Health::Healthy || self.was_begun(host, service)
        };
        self.change.facts.is_some()
            && !self.change.etcd_is_down
            && services.iter().all(|service| self.need(host, service) <= Need::Reconfigure && worked(service))
    }

    /// A note for whoever follows the steps by hand.
    pub(super) fn by_hand<'n>(&self, note: &'n str) -> &'n str {
        if self.change.facts.is_some() { "" } else { note }
    }

    /// The changed files of these services that no earlier step has copied.
    pub(super) fn take_files(&mut self, host: &Host, services: &[&Service]) -> Vec<String> {
        let installed = self.change.rendered.on(host, services);
        let is_its_own =
            |path: &str| unit_of(path).is_some_and(|unit| services.iter().any(|one| one.name == unit));
        self.take_paths(host, |path| is_its_own(path) || installed.iter().any(|one| one.files.contains(path)))
    }

    pub(super) fn take_paths(&mut self, host: &Host, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let Some(paths) = self.undelivered.get_mut(host.name.as_str()) else { return Vec::new() };
        paths.extract_if(.., |path| is_wanted(path)).map(str::to_owned).collect()
    }

    fn control_planes(&mut self) {
        // A newer controller must not meet an older apiserver. Otherwise a host goes as a whole, because its
        // programs share files: a controller manager that came back with the apiserver's new ca.crt but
        // its own old flags would not start.
        let controllers_wait =
            self.change.is_minor_upgrade() && self.reaches(Secret::Authority(Authority::Cluster)).is_none();
        let mut hosts =
            self.unwell_first(self.cluster.hosts_with(Role::ControlPlane), APISERVER).into_iter().peekable();
        while let Some(host) = hosts.next() {
            let beside: &[&Service] = if controllers_wait { &[] } else { &CONTROLLERS };
            if let Some(step) = self.unit_step(host, &[APISERVER], beside) {
                let another_follows =
                    hosts.peek().is_some_and(|next| self.need(next, APISERVER) != Need::Start);
                self.steps.push(if another_follows { step.check(LET_BALANCER_NOTICE) } else { step });
                self.update_balancer();
            }
            if !controllers_wait {
                self.push_units(host, &CONTROLLERS);
            }
        }
        self.update_balancer();
        if controllers_wait {
            self.on_every_host(&CONTROLLERS);
        }
    }

    fn on_every_host(&mut self, services: &[&Service]) {
        // Control planes go one at a time, so the workers' batches are not broken up by them.
        let mut hosts: Vec<&Host> = self.cluster.hosts.iter().collect();
        hosts.sort_by_key(|host| !host.has(Role::ControlPlane));
        hosts.into_iter().for_each(|host| self.push_units(host, services));
    }

    fn push_units(&mut self, host: &Host, services: &[&Service]) {
        let step = self.unit_step(host, services, &[]);
        self.steps.extend(step);
    }

    /// Starts or restarts those of `services` that need it. The files of those `beside` them are copied too.
    pub(super) fn unit_step(
        &mut self,
        host: &Host,
        services: &[&Service],
        beside: &[&Service],
    ) -> Option<Step> {
        let (cluster, mut due) = (self.cluster, self.minding_runtime(host, services));
        due.retain(|service| self.need(host, service) != Need::Nothing);
        if due.is_empty() {
            return None;
        }
        let units = self.change.rendered.on(host, &due);
        let mut new = units.clone();
        new.retain(|unit| self.need(host, unit.service) == Need::Start);
        let verb = if new.len() == units.len() { "Start" } else { "Restart" };
        let step =
            Step::about(verb, &host.name, &units).copy(self.take_files(host, &[&due, beside].concat()));
        // On a host that works, a service that is new to the spec may well run already.
        let is_host_new = [KUBELET, ETCD].iter().any(|service| self.need(host, service) == Need::Start);
        let are_new =
            new.len() == units.len() && (is_host_new || due.iter().all(|one| one.program().is_some()));
        let step = Step { together: are_new, ..step };
        let mut step = match self.change.facts {
            // An interrupted run may have copied the unit, and somebody may have disabled it.
            Some(_) => step.run(Action::ReloadUnits).systemctl("enable", &units),
            None => step.systemctl("enable", &new),
        };
        let is_reissued = step.copy.contains(&format!("{}.crt", Leaf::KUBELET_CLIENT.stem()));
        if due.contains(&KUBELET) && (is_reissued || self.was_begun(host, KUBELET)) {
            step.run.extend(units::forget_rotated_certificate(&cluster.settings_on(host, Program::Kubelet)));
        }
        if (Need::Reconfigure..Need::Start).contains(&self.need(host, KUBELET)) && due.contains(&KUBELET) {
            step = step.dropping_checkpoints(&cluster.settings_on(host, Program::Kubelet));
        }
        step = step.restart(&units);
        if self.can_undo(host, &due) {
            step = step.undone_by_restart(&units);
        }
        for unit in units {
            let need = self.need(host, unit.service);
            if need >= Need::Upgrade {
                step = step.needs_programs(unit);
            }
            step = step.check_health(&[unit]);
            if unit.service == KUBELET {
                step = self.draining_for_kubelet(host, step).check_all(self.kubelet_works());
            }
        }
        Some(step)
    }

    /// A kubelet calls itself healthy before it has tried half of its settings, and may then exit on one.
    pub(super) fn kubelet_works(&self) -> impl Iterator<Item = Condition> + use<> {
        let stays_up = self.change.facts.map(|_| Condition::Healthy(KUBELET.name, Probe::StaysUp(5)));
        stays_up.into_iter().chain([units::node_reaches_api(self.cluster)])
    }

    /// Acts once. Its moment is when the first apiserver answers where the new config says, and the others still run.
    pub(super) fn update_balancer(&mut self) {
        if std::mem::take(&mut self.balancer_is_stale) {
            let step = units::load_balancer("Update the load balancer");
            let enable = self.change.facts.and(Action::systemctl("enable", ["haproxy"]));
            self.steps.push(step.run_all(enable));
        }
    }

    fn new_endpoint(&mut self) {
        let (cluster, old, new) = (self.cluster, &self.before.endpoint, &self.after.endpoint);
        if old == new {
            return;
        }
        let name = old.rsplit_once(':').map_or(old.as_str(), |(name, _port)| name).trim_matches(['[', ']']);
        let is_it = |address: &Address| address.to_string() == name;
        let is_own =
            |host: &Host| host.name == name || host.addresses.iter().any(|ip| ip.to_string() == name);
        let is_covered = is_it(&cluster.endpoint.host)
            || cluster.extra_sans.iter().any(is_it)
            || cluster.hosts_with(Role::ControlPlane).any(is_own);
        let mut note =
            format!("Nodes and users dial {old} until their own step, so keep it answering until then.");
        if !is_covered {
            note += &format!(
                " The new certificates lack {name}, which cuts those off meanwhile, and pods are evicted from a node \
                 after five minutes. To avoid that, list it in `apiserver.extra_sans` for this change."
            );
        }
        self.steps.push(Step::here(format!("See that {new} leads to the control planes")).note(note));
    }

    /// A host that joins etcd needs its address before that. Members that stay move each at its own moment.
    fn new_addresses(&mut self, joins_etcd: bool) {
        let Change { cluster, old_lock, members, .. } = self.change;
        let note = "Where you can, keep the old address beside it until these steps are done.";
        for Host { name, address, .. } in &cluster.hosts {
            let has_moved = members.moved.iter().any(|(moved, _)| moved == name);
            let is_due =
                !has_moved && members.added.contains(name) == joins_etcd && self.change.facts.is_none();
            if is_due && old_lock.cluster.hosts.get(name).is_some_and(|old| old != address) {
                self.steps.push(Step::on(name, format!("Give the machine the address {address}")).note(note));
            }
        }
    }

    fn copy_the_rest(&mut self) {
        for host in &self.cluster.hosts {
            let files = self.take_paths(host, |_| true);
            let step = Step::on(&host.name, "Update files that need no restart").together().copy(files);
            self.steps.push_if_needed(step);
        }
    }
}
