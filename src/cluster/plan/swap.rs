//! The steps that take a running cluster from somebody else's files to the rendered ones.
//!
//! Nodes go first: a rendered apiserver verifies the kubelets' certificates, which old kubelets sign
//! themselves. etcd is next, because a rendered apiserver dials the members at their rendered URLs.

use std::collections::BTreeSet;

use super::action::{Action, ApiAction, Condition, EtcdAction, SnapshotSource};
use super::units::{self, LET_BALANCER_NOTICE, LET_KUBELET_NOTICE};
use super::{Change, Marking, Order, Step, Steps, install, members, rollout};
use crate::cluster::keys::Authority;
use crate::cluster::lock::{Lock, MemberChanges, OldCluster, Starter};
use crate::cluster::pki::Leaf;
use crate::cluster::render::manifest::{FileRecord, Manifest};
use crate::cluster::render::services::{
    CONTROL_PLANE, ETCD, ETCDCTL_ENV, KUBELET, NODE, PROXY, Service, Start,
};
use crate::cluster::render::systemd::UNITS;
use crate::cluster::render::{Output, Rendered, host_file};
use crate::cluster::spec::{Cluster, Host, Install, Role};
use crate::release::Program;

const NODE_BINDING: &str = "clustergen:swap:nodes";
/// The files in `cluster/` that give rights to hosts. The others can wait for the end.
const GRANTS: [&str; 2] = ["-system-rbac.yaml", "-kubeadm-join.yaml"];

struct Swap<'a> {
    cluster: &'a Cluster,
    lock: &'a Lock,
    rendered: &'a Rendered,
    old: &'a OldCluster,
    /// `apply` follows the steps, and so does what a note would ask of a person.
    is_applied: bool,
    steps: Steps,
}

pub fn swap(
    cluster: &Cluster,
    lock: &Lock,
    rendered: &Rendered,
    old: &OldCluster,
    is_applied: bool,
) -> Vec<Step> {
    let mut swap = Swap { cluster, lock, rendered, old, is_applied, steps: Steps::default() };
    swap.prepare();
    if cluster.install == Install::Kubeadm {
        swap.etcd();
        swap.through_kubeadm();
    } else {
        swap.start(Start::BeforeEtcd);
        swap.old_nodes();
        swap.etcd();
        swap.start(Start::BeforeControlPlane);
        swap.control_planes();
        swap.control_planes_become_nodes();
        swap.steps.push(units::apply_objects());
        swap.mark_old_nodes();
        swap.new_workers();
        swap.start(Start::AfterNodes);
        swap.finish();
    }
    let note = "Run `clustergen render --swapped` beside the spec, and commit the lock. Until then, `render` prints \
                these steps again, and other changes to the cluster wait.";
    swap.steps.push(Step::here("Record that the swap is done").note(note));
    swap.steps.0
}

/// What the first step's note asks for, as far as a command can do it.
fn snapshot(cluster: &Cluster, lock: &Lock) -> Option<Step> {
    let host = cluster.hosts_with(Role::Etcd).next()?;
    let step = members::snapshot(
        &host.name,
        lock.cluster.etcd.version,
        &host.etcd_data_dir,
        SnapshotSource::MemberOrDisk,
    );
    let (ca, client) = (Authority::Etcd.stem(), Leaf::ETCD_HEALTHCHECK.stem());
    Some(step.copy([
        ETCDCTL_ENV.into(),
        format!("{ca}.crt"),
        format!("{client}.crt"),
        format!("{client}.key"),
    ]))
}

impl Swap<'_> {
    fn was_node(&self, host: &Host) -> bool {
        self.old.starter(&host.name, KUBELET.name).is_some()
    }

    fn prepare(&mut self) {
        let note = "Take a snapshot of etcd, and keep the collected files: copying them back undoes a host's swap. \
                    If you edit the spec from here on, copy the new files to the hosts that are done, and restart them.";
        let applied = "Keep the collected files: copying them back undoes a host's swap.";
        self.steps.push(Step::here("Make a way back").note(if self.is_applied { applied } else { note }));
        self.steps.extend(snapshot(self.cluster, self.lock).filter(|_| self.is_applied));
        let mut units = self.rendered.services.clone();
        units.retain(|service| service.is_unit(self.cluster.install));
        for host in Order::ByRoles.of(self.cluster) {
            let step = Step::on(&host.name, "Put the programs in /usr/local/bin");
            let step = self.rendered.on(host, &units).into_iter().fold(step, Step::needs_programs);
            let names: Vec<String> = step.programs.iter().map(|one| one.name.clone()).collect();
            if !names.is_empty() {
                self.steps.push(step.together().check(Condition::HasPrograms(names)));
            }
        }
        let is_grant = |path: &&String| GRANTS.iter().any(|ending| path.ends_with(ending));
        let grants = self.rendered.files.keys().filter(|path| path.starts_with("cluster/")).filter(is_grant);
        let step = Step::here("Give the new certificates their rights")
            .run_all(grants.map(|path| ApiAction::Apply(Some(path.clone()))));
        self.steps.push(
            step.run_all(self.old.lacks_node_authorizer.then_some(ApiAction::GrantNodes(NODE_BINDING))),
        );
    }

    /// Copies the services' files, and ends whatever else would start them or overrule their units.
    fn stop_old(&self, host: &Host, title: &str, services: &[&Service]) -> Step {
        let units = self.rendered.on(host, services);
        let mut step = Step::on(&host.name, title).copy_files(&units);
        let mut waits = Vec::new();
        for unit in units::names(&units) {
            match self.old.starter(&host.name, unit) {
                Some(Starter::Unit { name, drop_ins }) => {
                    if *name != format!("{unit}.service") {
                        step = step.run_all(Action::systemctl("disable --now", [name.as_str()]));
                    }
                    step.run.extend(drop_ins.iter().map(|path| disarm(path)));
                }
                Some(Starter::Pod { manifest, socket }) => {
                    // The kubelet reads every file in its folder whose name does not start with a dot.
                    let (folder, name) = manifest.rsplit_once('/').unwrap_or_default();
                    step = step.run(Action::SetAside {
                        path: manifest.clone(),
                        backup: format!("{folder}/.{name}.bak"),
                    });
                    // Until the kubelet has noticed, the old pod would pass the new unit's check.
                    waits.push(
                        socket.clone().map_or(LET_KUBELET_NOTICE, |socket| Condition::Refuses(socket).into()),
                    );
                }
                None => {}
            }
        }
        step.run_all(waits)
    }

    fn replace(&self, host: &Host, title: &str, services: &[&Service]) -> Step {
        self.stop_old(host, title, services).bring_up(&self.rendered.on(host, services))
    }

    fn start(&mut self, when: Start) {
        for (host, units) in self.rendered.by_host(&self.rendered.starting(when)) {
            self.steps.push(Step::about("Start", host, &units).copy_files(&units).bring_up(&units));
        }
    }

    fn old_nodes(&mut self) {
        for host in Order::NodesByRisk.of(self.cluster) {
            if self.was_node(host) {
                let step =
                    self.replace(host, "Swap the node's services", &NODE).note("Its pods keep running.");
                self.steps.push(step.check(units::node_reaches_api(self.cluster)));
            }
        }
    }

    fn control_planes_become_nodes(&mut self) {
        let hosts = self.cluster.hosts_with(Role::ControlPlane);
        let hosts: Vec<&Host> = hosts.filter(|host| !self.was_node(host)).collect();
        let note = "Nothing else needs this, so it can wait until the host has a container runtime.";
        for host in &hosts {
            self.steps.push(self.replace(host, "Make the control plane a node", &NODE).note(note).optional());
        }
        let marking = Marking::of_new(self.cluster, hosts).step();
        self.steps
            .extend(marking.map(|step| step.note("If the step before waits, so does this.").optional()));
    }

    /// Those that the spec has gained since the import.
    fn new_workers(&mut self) {
        let is_new = |host: &&Host| !host.has(Role::ControlPlane) && !self.was_node(host);
        let hosts: Vec<&Host> = self.cluster.hosts_with(Role::Worker).filter(is_new).collect();
        for host in &hosts {
            let step = self.replace(host, "Start the new worker", &NODE);
            self.steps.push(step.check(units::node_reaches_api(self.cluster)));
        }
        self.steps.extend(Marking::of_new(self.cluster, hosts).step());
    }

    fn etcd(&mut self) {
        let members: Vec<&Host> = self.cluster.hosts_with(Role::Etcd).collect();
        let pause = match (self.old.etcd.loses_old_clients, members.len()) {
            (true, _) => {
                "The old apiservers cannot use the new members, so the API is away until the first control plane is swapped. Pods keep running."
            }
            (false, 1 | 2) => "With fewer than three members, the API pauses while one restarts.",
            _ => "",
        };
        if !self.old.etcd.refuses_new_peers {
            for (index, &host) in members.iter().enumerate() {
                // An old member may let no certificate of ours in, and one that has yet to move listens elsewhere.
                let is_in_place = |(at, other): &(usize, &&Host)| {
                    *at < index || (*at > index && !self.old.etcd.moving.contains_key(&other.name))
                };
                let others = members.iter().enumerate().filter(is_in_place).filter(|_| self.is_applied);
                let check = Step::on(&host.name, "See that the other members run");
                self.steps.push_if_needed(
                    check.check_all(others.map(|(_, other)| Condition::Listens(other.etcd_peer_url()))),
                );
                let mut step = self.replace(host, "Swap etcd", &[ETCD]).note(pause);
                step.run.splice(0..0, self.move_member(host));
                self.steps.push(step);
            }
            return;
        }
        for host in &members {
            if let Some(command) = self.move_member(host) {
                let note = "Members that are connected stay so. Restart none until all are told.";
                let step = Step::on(&host.name, "Tell etcd the member's new URL").note(note);
                self.steps.push(step.copy_files(&self.rendered.on(host, &[ETCD])).run(command));
            }
        }
        for host in &members {
            let note = format!(
                "Old and new members cannot talk to each other, so all stop before any starts. {pause}"
            );
            let step = self.stop_old(host, "Stop the old etcd", &[ETCD]).note(note.trim_end());
            self.steps.push(step.run(Action::ReloadUnits).run_all(Action::systemctl("stop", [ETCD.name])));
        }
        for host in &members {
            self.steps.push(
                Step::on(&host.name, "Start the new etcd")
                    .run_all(Action::systemctl("enable --now", [ETCD.name])),
            );
        }
        self.steps.extend(install::check_etcd(self.rendered));
    }

    /// etcd keeps peer URLs in its data, where no file can change them.
    fn move_member(&self, host: &Host) -> Option<Action> {
        let (etcd, client_url) =
            (self.lock.cluster.etcd.version, self.old.etcd.moving.get(&host.name)?.clone());
        Some(
            EtcdAction::MoveOwn { etcd, name: host.etcd_name.clone(), client_url, to: host.etcd_peer_url() }
                .into(),
        )
    }

    fn control_planes(&mut self) {
        let is_alone = self.cluster.hosts_with(Role::ControlPlane).count() == 1;
        for host in self.cluster.hosts_with(Role::ControlPlane) {
            let step = self.replace(host, "Swap the control plane", &CONTROL_PLANE);
            let away = "The API is away until the check passes.";
            self.steps.push(if is_alone { step.note(away) } else { step.check(LET_BALANCER_NOTICE) });
        }
    }

    /// Their kubelets registered them long ago, with whatever they had then.
    fn mark_old_nodes(&mut self) {
        let nodes = self.cluster.hosts.iter().filter(|host| self.was_node(host));
        self.steps.extend(Marking::of_existing(self.cluster, nodes).step());
    }

    fn finish(&mut self) {
        if self.old.lacks_node_authorizer {
            let step = Step::here("Take back the nodes' wider rights");
            self.steps.push(step.run(ApiAction::RevokeNodes(NODE_BINDING)));
        }
        let node = self.cluster.hosts.iter().find(|host| self.was_node(host));
        let step = Step::here("Check that the API reaches the nodes");
        let step = step.check_all(node.map(|node| ApiAction::ReachNode(node.name.clone())));
        self.steps.push(step.check(ApiAction::ListNodes));
    }

    /// To kubeadm, the swap is an ordinary rollout in which every file and setting has changed.
    fn through_kubeadm(&mut self) {
        let record = |_: &str, output: &Output| FileRecord::new(&output.bytes, output.private, "");
        let new = Manifest::new(&self.cluster.name, "", self.rendered, record);
        let mut old = new.clone();
        old.files.retain(|path, _| !path.starts_with("hosts/") && !path.starts_with("cluster/"));
        for (host, etcd) in self.rendered.by_host(&[ETCD]) {
            let delivered = etcd[0].files.iter().map(|path| host_file(host, path));
            old.files
                .extend(delivered.filter_map(|path| Some((path.clone(), new.files.get(&path)?.clone()))));
        }
        old.nodes.clear();
        old.services.retain(|host, _| self.old.has(host));
        for records in old.services.values_mut() {
            // Any other service is new to the host.
            records.retain(|record| Program::ALL.iter().any(|program| program.name() == record.name));
            let of_kubeadm =
                records.iter_mut().filter(|record| ![ETCD.name, PROXY.name].contains(&&*record.name));
            of_kubeadm.for_each(|record| record.settings.clear());
        }
        let change = Change {
            cluster: self.cluster,
            old_lock: self.lock,
            new_lock: self.lock,
            old: &old,
            new: &new,
            rendered: self.rendered,
            members: &MemberChanges::default(),
            wiped: &BTreeSet::new(),
            etcd_is_down: false,
            encrypted_resources: &[],
            facts: None,
        };
        let note = "From the first control plane's step until its node's own, `kubectl logs` and `exec` fail for a \
                    kubelet that signs its own certificate.";
        self.steps.push(Step::here("Hand over to kubeadm").note(note));
        self.steps.0.extend(rollout(&change));
    }
}

/// A package would bring its drop-in back, so that one is hidden behind an empty one of the same name.
fn disarm(drop_in: &str) -> Action {
    match drop_in.split_once("/systemd/system/") {
        Some((top, rest)) if top != "/etc" => Action::MaskDropIn(format!("{UNITS}{rest}")),
        _ => Action::SetAside { path: drop_in.to_owned(), backup: format!("{drop_in}.bak") },
    }
}
