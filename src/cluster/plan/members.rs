//! The steps for etcd. Its membership changes one member at a time, removals first.

use super::action::{Action, Condition, EtcdAction, Folders, SnapshotSource};
use super::retire::SKIP_IF_GONE;
use super::rollout::Rollout;
use super::{Health, Need, Step};
use crate::cluster::lock::Member;
use crate::cluster::render::services::{APISERVER, ETCD, Probe};
use crate::cluster::spec::{Cluster, Host, Role};
use crate::release::{Etcd, Program};

/// `apply` takes a snapshot often, and nobody reads its notes on each.
const SNAPSHOTS_KEPT: usize = 10;

impl<'a> Rollout<'a> {
    /// The member through which commands go.
    fn via(&self) -> Option<&'a str> {
        let staying = self.change.members.staying.iter();
        let mut members = staying.chain(self.late_leavers().iter().map(|(host, _)| host));
        let is_healthy = |host: &&String| {
            self.change.facts.is_none_or(|facts| facts.of(host, ETCD.name).health == Health::Healthy)
        };
        members.clone().find(is_healthy).or(members.next()).map(String::as_str)
    }

    pub(super) fn late_leavers(&self) -> &'a [(String, Member)] {
        self.change.facts.map_or(&[], |facts| &facts.late_leavers)
    }

    pub(super) fn remove_members(&mut self) {
        let changes = self.change.members;
        let (old, new) = (&self.before.etcd, &self.after.etcd);
        let Some(via) = self.via() else { return };
        if !changes.is_empty() && self.change.facts.is_none() {
            let note = "The next steps count on these members. If the list differs, finish the change before this one.";
            let urls = old.members.values().map(|member| member.peer_url.clone()).collect();
            let step =
                Step::on(via, "See that etcd has quorum, and the members that the lock records").note(note);
            let step = step.run(EtcdAction::ListMembers).check(health(old.version));
            self.steps.push(step.check(EtcdAction::MembersAre(urls)));
        }
        if old.version.line() < new.version.line() && old.version.needs_v2_check_before_upgrade() {
            self.check_v2_stores(old.version);
        }
        if self.wants_snapshot() {
            let data_dir = old.members.get(via).map_or("", |member| &member.data_dir);
            let source = if self.change.etcd_is_down { SnapshotSource::Disk } else { SnapshotSource::Member };
            self.steps.push(snapshot(via, old.version, data_dir, source));
        }
        for (host, member) in &changes.removed {
            self.remove_member(via, host, member, changes.staying.len() + self.late_leavers().len());
        }
    }

    /// Last, so that no number of failed tries costs the snapshot from before the first.
    pub(super) fn prune_snapshots(&mut self) {
        let via = self.via().filter(|via| self.cluster.host(via).is_some());
        if let Some(via) = via.filter(|_| self.change.facts.is_some() && self.wants_snapshot()) {
            let step = Step::on(via, format!("Remove all but the last {SNAPSHOTS_KEPT} snapshots"));
            self.steps.push(step.run(EtcdAction::PruneSnapshots(SNAPSHOTS_KEPT)));
        }
    }

    /// There is no way back from an upgrade but a snapshot. Where it costs nobody's time, a restart gets one too.
    fn wants_snapshot(&self) -> bool {
        let any =
            |role, service, need| self.cluster.hosts_with(role).any(|host| self.need(host, service) >= need);
        !self.change.members.is_empty()
            || !self.late_leavers().is_empty()
            || self.before.etcd.version.line() != self.after.etcd.version.line()
            || (self.change.is_minor_upgrade() && any(Role::ControlPlane, APISERVER, Need::Upgrade))
            || (self.change.facts.is_some() && any(Role::Etcd, ETCD, Need::Restart))
    }

    /// On every member before any is upgraded. No file says whether the v2 API was ever switched on.
    fn check_v2_stores(&mut self, running: Etcd) {
        let cluster = self.cluster;
        let note = "The next release does not start on data that was written through the v2 API. If this finds any, \
                    stop, and clear it as etcd's guide to the upgrade says.";
        for host in self.change.members.staying.iter().filter_map(|name| cluster.host(name)) {
            let check = EtcdAction::HasNoV2Data(folders(cluster, host));
            let step = Step::on(&host.name, "See that etcd holds no v2 data").note(note);
            self.steps.push(step.needs("etcdutl", running).check(check));
        }
    }

    /// Those that stay are brought up to date first, so that a newcomer meets the release and CAs that it expects.
    pub(super) fn update_members(&mut self) {
        let (cluster, changes) = (self.cluster, self.change.members);
        if self.change.facts.is_some_and(|facts| facts.is_founding) {
            return self.found();
        }
        let Some(via) = self.via() else { return };
        let hosts = |names: &'a [String]| names.iter().filter_map(|name| cluster.host(name));
        let was =
            |host: &Host| changes.moved.iter().find(|(moved, _)| *moved == host.name).map(|(_, was)| was);
        let settled = self.unwell_first(hosts(&changes.staying).filter(|host| was(host).is_none()), ETCD);
        self.check_before_stopping(via, &settled);
        for (host, was) in hosts(&changes.staying).filter_map(|host| Some((host, was(host)?))) {
            self.move_member(via, host, was);
        }
        self.restart_members(&settled);
        if !changes.is_empty() {
            for host in &settled {
                let note = "A running member ignores this list. It keeps one that loses its disk from founding a second cluster.";
                let step = Step::on(&host.name, "Record the new members").note(note).together();
                let step = step.copy(self.take_files(host, &[ETCD]));
                self.steps.push_if_needed(step);
            }
        }
        let staying = hosts(&changes.staying).map(|host| (host.etcd_name.clone(), host.etcd_peer_url()));
        let leaving =
            self.late_leavers().iter().map(|(_, member)| (member.name.clone(), member.peer_url.clone()));
        let mut present: Vec<_> = staying.chain(leaving).collect();
        for host in hosts(&changes.added) {
            present.push((host.etcd_name.clone(), host.etcd_peer_url()));
            self.add_member(via, host, &present);
        }
    }

    /// A first start that did not get as far as a quorum. Its members may have been others.
    fn found(&mut self) {
        let hosts: Vec<&Host> = self.cluster.hosts_with(Role::Etcd).collect();
        for host in &hosts {
            let step = Step::on(&host.name, "Clear the way for a new etcd").together();
            self.steps.push(step.run_all(clearing(self.cluster, host)));
        }
        self.restart_members(&hosts);
    }

    /// Stopping a member while another is down would cost the quorum.
    fn check_before_stopping(&mut self, via: &str, settled: &[&Host]) {
        let restarts = |host: &Host| self.need(host, ETCD) != Need::Nothing;
        let stopping = settled.iter().filter(|host| restarts(host)).count() + self.change.members.moved.len();
        // The only one to stop may be down already: this change may be its repair. Those known to be down go first.
        let needed = settled.iter().filter(|host| stopping > 1 || !restarts(host));
        let needed = needed.filter(|host| self.health(host, ETCD) == Health::Healthy);
        let needed: Vec<_> = needed.map(|host| host.etcd_client_url()).collect();
        let is_checked_later = self.change.facts.is_some() && self.change.members.moved.is_empty();
        if stopping > 0 && !needed.is_empty() && !self.change.etcd_is_down && !is_checked_later {
            let note = self.by_hand(
                "If one is down, repair or replace it first: stopping a second may cost the quorum.",
            );
            let step = Step::on(via, "See that etcd can spare a member").note(note);
            self.steps.push(step.check(EtcdAction::AreHealthy(self.before.etcd.version, needed)));
        }
    }

    /// Right before a working member stops, since another may have failed meanwhile.
    fn check_others(&mut self, host: &Host) {
        if self.change.facts.is_none() || self.health(host, ETCD) != Health::Healthy {
            return;
        }
        let staying = self.change.members.staying.iter().filter(|name| **name != host.name);
        let staying = staying.filter_map(|name| self.cluster.host(name)).map(Host::etcd_client_url);
        let leaving = self.late_leavers().iter().map(|(_, member)| member.peer_url.replace(":2380", ":2379"));
        let check = EtcdAction::AreHealthy(self.before.etcd.version, staying.chain(leaving).collect());
        self.steps.push(Step::on(&host.name, "See that the other members are healthy").check(check));
    }

    fn restart_members(&mut self, hosts: &[&Host]) {
        let mut late_checks = Vec::new();
        for host in hosts {
            let Some(mut step) = self.unit_step(host, &[ETCD], &[]) else { continue };
            if self.change.etcd_is_down {
                let check = Step::on(&host.name, "Check etcd").together().check_all(step.check.drain(..));
                late_checks.push(check.finishing(step.finishes.drain(..)));
                let note = match self.change.facts {
                    None => "The old certificates have expired, so update every member before the check.",
                    Some(_) => "etcd has no quorum, so every member is updated before the check.",
                };
                step = step.note(note).together();
            } else if hosts.len() + self.change.members.moved.len() + self.late_leavers().len() < 3 {
                step = step.note("With fewer than three members, etcd does not answer while one restarts.");
            } else {
                self.check_others(host);
            }
            self.steps.push(step);
        }
        self.steps.extend(late_checks);
    }

    pub(super) fn remove_late_leavers(&mut self) {
        let Some(via) = self.cluster.hosts_with(Role::Etcd).next() else { return };
        for (host, member) in self.late_leavers() {
            self.remove_member(&via.name, host, member, self.after.etcd.members.len());
        }
    }

    fn remove_member(&mut self, via: &str, host: &str, member: &Member, others: usize) {
        if !self.can_reach(host) {
            // A leader that is stuck in a write to the member stops for ten seconds to remove it.
            for staying in &self.change.members.staying {
                let step = Step::on(staying, format!("Hang up on {host}")).together();
                self.steps.push(step.run(EtcdAction::HangUpOn(member.peer_url.clone())));
            }
        }
        let note = if others == 1 { "Both members must be running: one alone has no quorum." } else { "" };
        let step = Step::on(via, format!("Remove {host} from etcd")).note(self.by_hand(note));
        let step = step.run(EtcdAction::Remove(member.peer_url.clone()));
        self.steps.push(step.check(health(self.before.etcd.version)));
        if self.change.members.added.iter().any(|added| added == host) {
            return;
        }
        let note = format!(
            "{} Erase its data in {}. Its certificates cannot be revoked, and open etcd until they expire: \
             if the machine is not trusted any more, run `clustergen certs rotate etcd-ca`.",
            self.by_hand(SKIP_IF_GONE),
            member.data_dir
        );
        let step = Step::on(host, "Stop etcd").note(note.trim_start()).optional();
        self.steps.push(step.run_all(Action::systemctl("disable --now", [ETCD.name])));
    }

    fn move_member(&mut self, via: &str, host: &Host, was: &Member) {
        let update = EtcdAction::Move {
            etcd: self.before.etcd.version,
            from: was.peer_url.clone(),
            to: host.etcd_peer_url(),
        };
        let announce = Step::on(via, format!("Tell etcd the new address of {}", host.name)).run(update);
        let note = format!(
            "Give the machine the address {} now. It must also dial from it, or its peers turn it away. It keeps its data.",
            host.address
        );
        let note = self.by_hand(&note);
        let restart =
            self.unit_step(host, &[ETCD], &[]).map(|step| Step { undo: Vec::new(), ..step.note(note) });
        // A lone member has nobody to tell until it runs again.
        let steps = if via == host.name { [restart, Some(announce)] } else { [Some(announce), restart] };
        self.steps.extend(steps.into_iter().flatten());
    }

    /// `present` has the name and URL of each member once this one has joined.
    fn add_member(&mut self, via: &str, host: &Host, present: &[(String, String)]) {
        let (etcd, url) = (self.after.etcd.version, host.etcd_peer_url());
        let Some(Step { programs, copy, mut run, mut check, finishes, .. }) =
            self.unit_step(host, &[ETCD], &[])
        else {
            return;
        };
        let prepare = Step { programs, copy, ..Step::on(&host.name, "Prepare the new member") };
        let note = "Old data is set aside, because it would make etcd start as the member that it once was.";
        self.steps.push(prepare.note(note).run_all(clearing(self.cluster, host)));

        let note = if etcd.has_learners() {
            "As a learner it has no vote yet, so quorum is safe even if it fails to start."
        } else {
            "It counts towards quorum from now on, so start it at once."
        };
        let add = Step::on(via, format!("Add {} to etcd", host.name)).note(note);
        let add = add.run(EtcdAction::Add { etcd, name: host.etcd_name.clone(), url: url.clone() });
        self.steps
            .push(add.check(EtcdAction::MembersAre(present.iter().map(|(_, url)| url.clone()).collect())));

        if self.change.facts.is_some() {
            // Its env file lists the members that the render expected, which may have been several renders ago.
            let members: Vec<String> = present.iter().map(|(name, url)| format!("{name}={url}")).collect();
            run.retain(|action| *action != Action::ReloadUnits);
            run.splice(0..0, [EtcdAction::JoinWith(Some(members.join(","))).into(), Action::ReloadUnits]);
            check.push(EtcdAction::JoinWith(None).into());
        }
        let start = Step { run, ..Step::on(&host.name, "Start etcd") };
        if !etcd.has_learners() {
            return self.steps.push(Step { check, finishes, ..start });
        }
        // A learner serves no requests, so its check waits for the promotion.
        self.steps.push(start);
        let title = format!("Give {} its vote, once it has caught up", host.name);
        self.steps.push(Step::on(via, title).run(EtcdAction::Promote(url)));
        self.steps.push(Step { check, finishes, ..Step::on(&host.name, "Check etcd") });
    }
}

fn health(etcd: Etcd) -> Condition {
    Condition::Healthy(ETCD.name, Probe::EtcdMember(etcd))
}

pub(super) fn folders(cluster: &Cluster, host: &Host) -> Folders {
    let wal = cluster.settings_on(host, Program::Etcd).flag("wal-dir").map(str::to_owned);
    Folders { data: host.etcd_data_dir.clone(), wal }
}

fn clearing(cluster: &Cluster, host: &Host) -> [Action; 2] {
    [Action::StopIfThere(ETCD.name), EtcdAction::SetDataAside(folders(cluster, host)).into()]
}

pub(super) fn snapshot(via: &str, etcd: Etcd, data_dir: &str, source: SnapshotSource) -> Step {
    (Step::on(via, "Take a snapshot of etcd"))
        .note("It goes to /var/backups. Keep a copy off the host. It holds all of the cluster's data.")
        .run(EtcdAction::Snapshot { etcd, data_dir: data_dir.to_owned(), source })
}
