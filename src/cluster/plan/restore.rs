//! The steps that found etcd again from a snapshot. They leave the control plane stopped, for a rollout to start.

use super::action::{Action, EtcdAction, PodAction, Unpacking};
use super::shell::RESTORED_SNAPSHOT;
use super::{Facts, Health, Step, Steps, install, members};
use crate::cluster::lock::LockedCluster;
use crate::cluster::render::Rendered;
use crate::cluster::render::kubeadm::manifest_path;
use crate::cluster::render::services::{APISERVER, CONTROL_PLANE, ETCD};
use crate::cluster::spec::{Cluster, Install, Role};

/// The file that every member has been given.
pub struct Snapshot {
    pub has_checksum: bool,
    /// Tells this etcd from every earlier one, whose members might come back.
    pub occasion: String,
}

/// The steps that only read the snapshot, and those that replace the data.
pub fn restore(
    cluster: &Cluster,
    locked: &LockedCluster,
    rendered: &Rendered,
    facts: &Facts,
    snapshot: &Snapshot,
) -> [Vec<Step>; 2] {
    let (mut unpack, mut steps, etcd) = (Steps::default(), Steps::default(), &locked.etcd);
    let members: Vec<String> =
        etcd.members.values().map(|one| format!("{}={}", one.name, one.peer_url)).collect();
    for (host, member) in &etcd.members {
        let unpacking = Unpacking {
            etcd: etcd.version,
            data_dir: member.data_dir.clone(),
            name: member.name.clone(),
            peer_url: member.peer_url.clone(),
            members: members.join(","),
            token: format!("{}-{}", etcd.token, snapshot.occasion),
            has_checksum: snapshot.has_checksum,
        };
        let tool = if etcd.version.restores_with_etcdutl() { "etcdutl" } else { "etcdctl" };
        let step = Step::on(host, "Check the snapshot, and unpack it beside the data").together();
        let step = step.needs(tool, etcd.version);
        unpack.push(Step {
            remove: vec![RESTORED_SNAPSHOT.into()],
            ..step.run(EtcdAction::Unpack(unpacking.into()))
        });
    }

    // Also on hosts that the spec no longer has.
    let running = |service: &'static str| {
        facts.services.keys().filter(move |host| facts.of(host, service).health != Health::Absent)
    };
    for host in running(APISERVER.name) {
        let step = Step::on(host, "Stop the control plane").together();
        let names = CONTROL_PLANE.map(|service| service.name);
        steps.push(match cluster.install {
            Install::Systemd => {
                step.run(Action::BeginShutdown(APISERVER.name, 1)).run_all(names.map(Action::StopIfThere))
            }
            Install::Kubeadm => step
                .run_all(names.map(|pod| Action::RemoveFile(manifest_path(pod))))
                .run_all(names.map(PodAction::Stop)),
        });
    }
    for host in running(ETCD.name) {
        steps.push(
            Step::on(host, "Stop etcd").together().run_all(Action::systemctl("disable --now", [ETCD.name])),
        );
    }
    for host in cluster.hosts_with(Role::Etcd) {
        let unit = rendered.on(host, &[ETCD]);
        let note = "The old data stays beside it, as member.old-TIME. Writes after the snapshot are lost.";
        let step =
            Step::on(&host.name, "Start etcd on the snapshot's data").note(note).together().copy_files(&unit);
        let step = unit.iter().copied().fold(step, Step::needs_programs);
        let step =
            step.run(EtcdAction::UseUnpacked(members::folders(cluster, host))).run(Action::ReloadUnits);
        steps.push(step.systemctl("enable --now", &unit));
    }
    steps.extend(install::check_etcd(rendered));
    [unpack.0, steps.0]
}
