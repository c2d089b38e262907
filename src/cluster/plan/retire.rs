//! The steps for what the spec no longer has: services, files, hosts and people.

use std::collections::{BTreeMap, BTreeSet};

use super::action::{Action, ApiAction, PodAction};
use super::rollout::{Change, Rollout};
use super::{Health, Step};
use crate::base::prose;
use crate::cluster::render::kubeadm::manifest_path;
use crate::cluster::render::services::{
    APISERVER, APISERVER_GRACE, CONTROL_PLANE, ETCD, KUBELET, PROXY, Service,
};
use crate::cluster::spec::Install;

pub(super) const SKIP_IF_GONE: &str = "Skip this if the machine is gone.";

/// By host, the names of the services that it runs no more.
type Leaving<'a> = BTreeMap<&'a str, Vec<&'a str>>;

impl<'a> Rollout<'a> {
    /// A removed host whose address another has taken may be the same machine under a new name. It goes
    /// first, because afterwards its steps would stop its successor and remove that one's files.
    pub(super) fn retire_predecessors(&mut self) {
        let predecessors = self.predecessors();
        self.stop_and_clear(|host| predecessors.contains(host));
    }

    pub(super) fn retire(&mut self) {
        let predecessors = self.predecessors();
        self.stop_and_clear(|host| !predecessors.contains(host));

        let leaving = self.leaving();
        let cluster = self.cluster;
        if cluster.install == Install::Kubeadm && !cluster.has_proxy && !that_ran(&leaving, PROXY).is_empty()
        {
            // While the ConfigMap exists, `kubeadm upgrade` installs kube-proxy again.
            self.steps.push(Step::here("Remove kube-proxy").run(ApiAction::DeleteProxy));
        }
        let nodes = that_ran(&leaving, KUBELET);
        if !nodes.is_empty() {
            let note = "A certificate cannot be revoked: until it expires, a copy of a node's key can register that node again. \
                        If the machine is not trusted any more, run `clustergen certs rotate ca`.";
            let run = nodes.iter().map(|node| ApiAction::DeleteNode((*node).to_owned()));
            self.steps.push(Step::here("Forget the removed nodes").note(note).run_all(run));
        }
        let away: Vec<&str> = leaving.keys().copied().filter(|host| !self.can_reach(host)).collect();
        if !away.is_empty() {
            let note = "It did not answer, so it keeps any services and keys that it was given. See that it never starts again as it is.";
            self.steps.push(Step::here(format!("Wipe {}", prose::list(away))).note(note));
        }
        let control_planes = that_ran(&leaving, APISERVER);
        if !control_planes.is_empty() {
            let note = format!(
                "A control plane holds keys to the whole cluster. Erase the disks of {}, \
                 or replace all five keys with `clustergen certs rotate`.",
                control_planes.join(", ")
            );
            self.steps.push(Step::here("Decide about the removed control planes").note(note));
        }
    }

    fn predecessors(&self) -> BTreeSet<&'a str> {
        let Change { cluster, old_lock, .. } = self.change;
        let taken: BTreeSet<_> = cluster.hosts.iter().flat_map(|host| &host.addresses).collect();
        (old_lock.cluster.hosts.iter())
            .filter(|(name, address)| cluster.host(name).is_none() && taken.contains(address))
            .map(|(name, _)| name.as_str())
            .collect()
    }

    fn leaving(&self) -> Leaving<'a> {
        let Change { old, new, members, .. } = self.change;
        // etcd members leave in steps of their own.
        let is_member =
            |host: &str| members.removed.iter().chain(self.late_leavers()).any(|(member, _)| member == host);
        let mut leaving = Leaving::new();
        for (host, records) in &old.services {
            let names = records.iter().map(|record| record.name.as_str());
            let names = names.filter(|name| *name != ETCD.name || !is_member(host));
            let stays = |name: &str| self.change.left_to_the_user(host).any(|service| service.name == name);
            for name in names.filter(|name| new.service(host, name).is_none() && !stays(name)) {
                leaving.entry(host).or_default().push(name);
            }
        }
        leaving
    }

    fn stop_and_clear(&mut self, is_due: impl Fn(&str) -> bool) {
        let Change { old, wiped, .. } = self.change;
        let is_due = |host: &str| is_due(host) && !wiped.contains(host);
        let mut leaving = self.leaving();
        leaving.retain(|host, _| is_due(host));
        let mut nodes = that_ran(&leaving, KUBELET);
        // The pods of a kubelet that is gone never end.
        let facts = self.change.facts;
        nodes.retain(|node| facts.is_none_or(|facts| facts.may_be_ready(node)));
        // All are cordoned first, so that no pod moves twice.
        let cordons =
            nodes.iter().filter(|_| nodes.len() > 1).map(|&node| ApiAction::Cordon(node.to_owned()));
        let step = Step::here("Move the pods off the nodes that leave")
            .note(self.by_hand(SKIP_IF_GONE))
            .run_all(cordons);
        let step = step.run_all(nodes.iter().map(|&node| ApiAction::Drain(node.to_owned())));
        self.steps.push_if_needed(Step { optional: facts.is_none(), ..step });
        for (host, mut services) in leaving {
            services.retain(|name| facts.is_none_or(|facts| facts.of(host, name).health != Health::Absent));
            let step =
                Step::on(host, "Stop what it no longer runs").together().run_all(self.stopping(services));
            self.push_unless_gone(host, step);
        }
        for host in old.services.keys().filter(|host| is_due(host)) {
            let remove = self.change.gone_from(host).map(str::to_owned).collect();
            let step = Step::on(host, "Remove files that nothing reads any more").together();
            self.push_unless_gone(host, Step { remove, ..step });
        }
    }

    fn stopping(&self, mut units: Vec<&str>) -> Vec<Action> {
        let mut actions = Vec::new();
        if self.cluster.install == Install::Kubeadm {
            let pods = Vec::from_iter(
                CONTROL_PLANE.map(|pod| pod.name).into_iter().filter(|pod| units.contains(pod)),
            );
            units.retain(|name| *name != PROXY.name && !pods.contains(name));
            actions.extend(pods.iter().map(|pod| Action::RemoveFile(manifest_path(pod))));
            actions.extend(pods.into_iter().map(|pod| PodAction::Stop(pod).into()));
        } else if units.contains(&APISERVER.name) {
            actions.push(Action::BeginShutdown(APISERVER.name, APISERVER_GRACE));
        }
        actions.extend(Action::systemctl("disable --now", units));
        actions
    }

    fn push_unless_gone(&mut self, host: &str, step: Step) {
        let stays = self.cluster.host(host).is_some();
        let step = if stays { step } else { step.optional().note(self.by_hand(SKIP_IF_GONE)) };
        self.steps.push_if_needed(step);
    }

    /// Who needs a new kubeconfig, and who keeps an access that the spec has taken away.
    pub(super) fn people(&mut self) {
        let Change { old, new, old_lock, new_lock, .. } = self.change;
        let is_kubeconfig = |path: &&str| path.starts_with("users/") && path.ends_with(".conf");
        let [had, has] =
            [old, new].map(|manifest| manifest.files.keys().map(String::as_str).filter(is_kubeconfig));
        let changed: Vec<&str> = has.filter(|path| self.change.has_changed(path)).collect();
        if !changed.is_empty() {
            let mut note = format!("{}.", changed.join(", "));
            if changed.iter().any(|path| old.files.contains_key(*path)) {
                note += " An earlier certificate keeps its name and groups until it expires or its CA is dropped.";
            }
            self.steps.push(Step::here("Hand out the new kubeconfigs").note(note));
        }
        let removed: Vec<&str> = had.filter(|path| !new.files.contains_key(*path)).collect();
        if !removed.is_empty() {
            let note = format!(
                "A certificate cannot be revoked: copies of {} work until they expire, with the rights of their groups. \
                 To end that sooner, rename those groups or run `clustergen certs rotate ca`.",
                removed.join(", ")
            );
            self.steps.push(Step::here("Decide about the removed users").note(note));
        }
        let recipients = &new_lock.store.recipients;
        if !recipients.is_empty() && !old_lock.store.recipients.is_subset(recipients) {
            let note = "They can still open the key store of earlier commits, which holds the same keys. \
                        To end that, replace all five with `clustergen certs rotate`.";
            self.steps.push(Step::here("Decide about the removed recipients").note(note));
        }
    }
}

fn that_ran<'a>(leaving: &Leaving<'a>, service: &Service) -> Vec<&'a str> {
    leaving.iter().filter(|(_, names)| names.contains(&service.name)).map(|(host, _)| *host).collect()
}
