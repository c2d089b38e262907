//! The steps for etcd. Its membership changes one member at a time, removals first.

use super::Step;
use super::commands::{etcd_health, etcdctl};
use super::rollout::{Need, Rollout, SKIP_IF_GONE};
use crate::lock::Member;
use crate::release::{Etcd, Program};
use crate::spec::{Host, Role};

impl Rollout<'_> {
    pub(super) fn etcd(&mut self) {
        let (cluster, changes) = (self.change.cluster, self.change.members);
        let [old, new] = [self.change.old_lock, self.change.new_lock].map(|lock| &lock.cluster.etcd);
        let Some(via) = changes.staying.first() else { return };
        if !changes.is_empty() || old.version.0.line() != new.version.0.line() {
            let data_dir = old.members.get(via).map_or("", |member| &member.data_dir);
            self.steps.push(snapshot(via, old.version, data_dir));
        }
        for (host, member) in &changes.removed {
            self.remove_member(via, host, member);
        }
        for (host, was) in changes.moved.iter().filter_map(|(host, was)| Some((cluster.host(host)?, was))) {
            self.move_member(via, host, was);
        }
        // Those that stay are brought up to date first, so that a newcomer meets the release and CAs that it expects.
        let is_moved = |host: &Host| changes.moved.iter().any(|(moved, _)| *moved == host.name);
        let staying = cluster
            .hosts_with(Role::Etcd)
            .filter(|host| changes.staying.contains(&host.name) && !is_moved(host));
        let mut late_checks = Vec::new();
        for host in staying {
            let Some(mut step) = self.unit_step(host, "etcd", &[Program::Etcd]) else { continue };
            if self.change.etcd_has_expired {
                late_checks.push(Step {
                    check: std::mem::take(&mut step.check),
                    ..Step::on(&host.name, "Check etcd")
                });
                step =
                    step.note("The old certificates have expired, so update every member before the check.");
            }
            self.steps.push(step);
        }
        late_checks.into_iter().for_each(|step| self.steps.push(step));
        for host in changes.added.iter().filter_map(|host| cluster.host(host)) {
            self.add_member(via, host);
        }
    }

    fn remove_member(&mut self, via: &str, host: &str, member: &Member) {
        let etcd = self.change.old_lock.cluster.etcd.version;
        let is_pair = self.change.members.staying.len() == 1;
        let note = if is_pair { "Both members must be running: one alone has no quorum." } else { "" };
        let remove = etcdctl(&format!("member remove {}", id(&member.peer_url)));
        self.steps.push(
            Step::on(via, format!("Remove {host} from etcd")).note(note).run(remove).check(etcd_health(etcd)),
        );
        if self.change.wiped.contains(host) {
            return;
        }
        let note = format!(
            "{SKIP_IF_GONE} Its data in {} and its certificates still open the cluster's secrets: erase them, \
             or run `clustergen certs rotate etcd-ca`.",
            member.data_dir
        );
        self.steps
            .push(Step::on(host, "Stop etcd").note(note).optional().run("systemctl disable --now etcd"));
    }

    fn move_member(&mut self, via: &str, host: &Host, was: &Member) {
        let etcd = self.change.old_lock.cluster.etcd.version;
        let url = peer_urls(etcd, host);
        let announce = Step::on(via, format!("Tell etcd the new address of {}", host.name));
        let announce = announce.run(etcdctl(&format!("member update {} {url}", id(&was.peer_url))));
        let note = format!("Give the machine the address {} first. It keeps its data.", host.address);
        let restart = self.unit_step(host, "etcd", &[Program::Etcd]).map(|step| step.note(note));
        // A lone member has nobody to tell until it runs again.
        let steps = if via == host.name { [restart, Some(announce)] } else { [Some(announce), restart] };
        steps.into_iter().flatten().for_each(|step| self.steps.push(step));
    }

    fn add_member(&mut self, via: &str, host: &Host) {
        let etcd = self.change.new_lock.cluster.etcd.version;
        let (learner, note) = if etcd.has_learners() {
            (" --learner", "As a learner it has no vote yet, so quorum is safe even if it fails to start.")
        } else {
            ("", "It counts towards quorum from now on, so start it at once.")
        };
        let add = etcdctl(&format!("member add {} {}{learner}", host.etcd_name, peer_urls(etcd, host)));
        self.steps.push(Step::on(via, format!("Add {} to etcd", host.name)).note(note).run(add));

        let Some(mut start) = self
            .unit_step(host, "etcd", &[Program::Etcd])
            .filter(|_| self.need(host, Program::Etcd) == Need::Start)
        else {
            return;
        };
        let folder = &host.etcd_data_dir;
        // Old data would make it rejoin as the member that it was. The folder itself may be a mount point.
        let set_aside =
            format!("[ ! -e {folder}/member ] || mv {folder}/member \"{folder}/member.old-$(date +%s)\"");
        start.run.splice(..0, ["systemctl stop etcd || true".to_owned(), set_aside]);
        if !etcd.has_learners() {
            return self.steps.push(start);
        }
        // A learner serves no requests, so its check waits for the promotion.
        let check = std::mem::take(&mut start.check);
        self.steps.push(start);
        let promote = etcdctl(&format!("member promote {}", id(&host.etcd_peer_url())));
        self.steps
            .push(Step::on(via, format!("Give {} its vote, once it has caught up", host.name)).run(promote));
        self.steps.push(Step { check, ..Step::on(&host.name, "Check etcd") });
    }
}

fn snapshot(via: &str, etcd: Etcd, data_dir: &str) -> Step {
    let target = "/var/backups/etcd-$(date +%Y%m%dT%H%M%S)";
    let save = if etcd.has_v3_api() {
        format!("snapshot save {target}.db")
    } else {
        format!("backup --data-dir {data_dir} --backup-dir {target}")
    };
    (Step::on(via, "See that etcd has quorum, and take a snapshot"))
        .note("Keep a copy off the host. It holds all of the cluster's data.")
        .run(etcd_health(etcd))
        .run("mkdir -p /var/backups")
        .run(etcdctl(&save))
}

/// Shell text that finds a member's id. A member that has not started has no name yet, but has its URL.
fn id(peer_url: &str) -> String {
    format!("$(etcdctl member list | grep -F \"{peer_url}\" | grep -o \"^[0-9a-f]*\")")
}

fn peer_urls(etcd: Etcd, host: &Host) -> String {
    format!("{}\"{}\"", if etcd.has_v3_api() { "--peer-urls=" } else { "" }, host.etcd_peer_url())
}
