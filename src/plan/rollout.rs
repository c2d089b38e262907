//! The steps that bring a running cluster from one render to the next, keeping it up.

use std::collections::{BTreeMap, BTreeSet};

use super::commands::{self, KUBECTL, RELOAD_UNITS, health, systemctl};
use super::{Step, Steps};
use crate::lock::{Lock, MemberChanges};
use crate::release::Program::{self, Apiserver, ControllerManager, Etcd, Kubelet, Proxy, Scheduler};
use crate::render::manifest::{Manifest, Object};
use crate::render::{BALANCER_PATH, Installed};
use crate::spec::{Cluster, Host, Install};

pub struct Change<'a> {
    pub cluster: &'a Cluster,
    pub old_lock: &'a Lock,
    pub new_lock: &'a Lock,
    pub old: &'a Manifest,
    pub new: &'a Manifest,
    pub installed: &'a [Installed],
    pub members: &'a MemberChanges,
    /// Hosts that lost their disks, and so have no files and run nothing.
    pub wiped: &'a BTreeSet<String>,
    /// etcd's certificates have expired, so its members cannot be expected to reach each other.
    pub etcd_has_expired: bool,
    pub encrypted_resources: &'a [String],
}

/// What one program on one host needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Nothing,
    /// A file that it reads has changed.
    Restart,
    Reconfigure,
    Upgrade,
    Start,
}

pub(super) struct Rollout<'a> {
    pub change: &'a Change<'a>,
    pub steps: Steps,
    /// By host: the changed files that no step has copied yet.
    undelivered: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

/// Servers go before their clients, and all apiservers before any controller, as version skew demands.
pub fn rollout(change: &Change<'_>) -> Vec<Step> {
    let undelivered = change.cluster.hosts.iter().map(|host| {
        let name = host.name.as_str();
        let old: BTreeMap<_, _> =
            change.old.files_on(name).filter(|_| !change.wiped.contains(name)).collect();
        (
            name,
            change
                .new
                .files_on(name)
                .filter(|(path, new)| old.get(path) != Some(new))
                .map(|(path, _)| path)
                .collect(),
        )
    });
    let mut rollout = Rollout { change, steps: Steps::default(), undelivered: undelivered.collect() };
    rollout.before_rotation();
    rollout.etcd();
    match change.cluster.install {
        Install::Systemd => {
            rollout.units("the apiserver", &[Apiserver]);
            rollout.update_balancer();
            rollout.units("the controller manager and scheduler", &[ControllerManager, Scheduler]);
            rollout.units("the node's services", &[Kubelet, Proxy]);
        }
        Install::Kubeadm => rollout.through_kubeadm(),
    }
    rollout.objects();
    rollout.retire();
    rollout.tidy();
    rollout.after_rotation();
    rollout.hand_out_kubeconfigs();
    rollout.steps.0
}

impl<'a> Rollout<'a> {
    pub(super) fn need(&self, host: &Host, program: Program) -> Need {
        let key = (host.name.clone(), program);
        let old = self.change.old.services.get(&key).filter(|_| !self.change.wiped.contains(&host.name));
        match (old, self.change.new.services.get(&key)) {
            (_, None) => Need::Nothing,
            (None, Some(_)) => Need::Start,
            (Some(old), Some(new)) if old.version != new.version => Need::Upgrade,
            (Some(old), Some(new)) if old.settings != new.settings => Need::Reconfigure,
            (Some(old), Some(new)) if old.inputs != new.inputs => Need::Restart,
            _ => Need::Nothing,
        }
    }

    pub(super) fn installed(&self, host: &Host, program: Program) -> Option<&'a Installed> {
        let installed = self.change.installed;
        let index =
            installed.binary_search_by(|found| (&found.host, found.program).cmp(&(&host.name, program)));
        index.ok().map(|index| &installed[index])
    }

    /// The changed files of these programs that no earlier step has copied.
    pub(super) fn take_files(&mut self, host: &Host, programs: &[Program]) -> Vec<String> {
        let installed: Vec<&Installed> =
            programs.iter().filter_map(|program| self.installed(host, *program)).collect();
        self.take_paths(host, |path| {
            installed.iter().any(|installed| installed.files.iter().any(|file| file == path))
        })
    }

    pub(super) fn take_paths(&mut self, host: &Host, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let Some(paths) = self.undelivered.get_mut(host.name.as_str()) else { return Vec::new() };
        paths.extract_if(.., |path| is_wanted(path)).map(str::to_owned).collect()
    }

    fn units(&mut self, what: &str, programs: &[Program]) {
        for host in &self.change.cluster.hosts {
            if let Some(step) = self.unit_step(host, what, programs) {
                self.steps.push(step);
            }
        }
    }

    /// Starts or restarts those of `programs` that need it.
    pub(super) fn unit_step(&mut self, host: &Host, what: &str, programs: &[Program]) -> Option<Step> {
        let programs: Vec<Program> =
            programs.iter().copied().filter(|program| self.need(host, *program) != Need::Nothing).collect();
        if programs.is_empty() {
            return None;
        }
        let (new, running): (Vec<Program>, Vec<Program>) =
            programs.iter().partition(|program| self.need(host, **program) == Need::Start);
        let what = if let [only] = programs[..] { only.name() } else { what };
        let mut step =
            Step::on(&host.name, format!("{} {what}", if running.is_empty() { "Start" } else { "Restart" }));
        step = step.copy(self.take_files(host, &programs));
        if step.copy.iter().any(|path| path.ends_with(".service")) {
            step = step.run(RELOAD_UNITS);
        }
        for (action, programs) in [("enable --now", &new), ("restart", &running)] {
            if !programs.is_empty() {
                step = step.run(systemctl(action, programs));
            }
        }
        for program in programs {
            let need = self.need(host, program);
            if let Some(installed) =
                self.installed(host, program).filter(|_| matches!(need, Need::Start | Need::Upgrade))
            {
                step = step.needs(program.name(), &installed.version);
            }
            if (program, need) == (Kubelet, Need::Upgrade) {
                step = step.note(self.drain_note());
            }
            step = step.check(health(self.change.cluster, &self.change.new_lock.cluster, host, program));
        }
        Some(step)
    }

    pub(super) fn drain_note(&self) -> &'static str {
        let [old, new] =
            [self.change.old_lock, self.change.new_lock].map(|lock| lock.cluster.kubernetes.0.line());
        if old == new {
            ""
        } else {
            "A new minor release may restart containers: `kubectl drain` each node first, and uncordon it after."
        }
    }

    fn has_changed(&self, path: &str) -> bool {
        self.change.new.files.get(path).is_some_and(|new| self.change.old.files.get(path) != Some(new))
    }

    pub(super) fn update_balancer(&mut self) {
        let [old, new] = [self.change.old_lock, self.change.new_lock].map(|lock| &lock.cluster.endpoint);
        if self.has_changed(BALANCER_PATH) {
            self.steps.push(commands::load_balancer("Update the load balancer"));
        }
        if old != new {
            let note = format!(
                "Nodes dial {old} until their own step. Keep it answering, and its name in `apiserver.extra_sans`, until then."
            );
            self.steps.push(Step::here(format!("See that {new} reaches the apiservers")).note(note));
        }
    }

    /// `kubectl apply` never removes anything.
    fn objects(&mut self) {
        let Change { old, new, cluster, .. } = self.change;
        let has_new_node = cluster.hosts.iter().any(|host| self.change.wiped.contains(&host.name));
        if has_new_node || new.files.keys().any(|path| path.starts_with("cluster/") && self.has_changed(path))
        {
            self.steps.push(commands::apply_objects());
        }
        let mut step = Step::here("Remove the API objects that the spec no longer has");
        for Object { kind, name, namespace } in old.objects.difference(&new.objects) {
            let scope = namespace.as_ref().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
            match kind.as_str() {
                // Deleting it would delete everything in it.
                "Namespace" => {}
                "Node" if new.services.contains_key(&(name.clone(), Kubelet)) => {
                    // Applying it bare removes the labels and taints that were applied before.
                    let bare = format!(
                        r#"{{"apiVersion":"v1","kind":"Node","metadata":{{"name":"{name}","labels":{{}}}},"spec":{{}}}}"#
                    );
                    step = step.run(format!("echo '{bare}' | {KUBECTL} apply -f -"));
                }
                "Node" => {}
                _ => {
                    step = step.run(format!(
                        "{KUBECTL} delete {} {name}{scope} --ignore-not-found",
                        kind.to_lowercase()
                    ))
                }
            }
        }
        if !step.run.is_empty() {
            self.steps.push(step);
        }
    }

    /// Stops what the spec no longer has. etcd members have left by now.
    fn retire(&mut self) {
        let Change { old, new, cluster, .. } = self.change;
        let mut gone: BTreeMap<&str, Vec<Program>> = BTreeMap::new();
        for (host, program) in
            old.services.keys().filter(|key| key.1 != Etcd && !new.services.contains_key(key))
        {
            gone.entry(host).or_default().push(*program);
        }
        for (host, mut programs) in gone {
            let leaves = programs.contains(&Kubelet);
            if leaves {
                let note = "Its certificates cannot be revoked. If the machine is not trusted any more, run `clustergen certs rotate ca`.";
                let drain = format!("{KUBECTL} drain {host} --ignore-daemonsets --timeout=5m");
                self.steps
                    .push(Step::here(format!("Move the pods off {host}")).note(note).optional().run(drain));
            }
            let mut stop = Step::on(host, "Stop what it no longer runs").optional();
            if cluster.install == Install::Kubeadm {
                if programs.contains(&Proxy) && !cluster.has_proxy {
                    self.steps.push(
                        Step::here("Remove kube-proxy")
                            .run(format!("{KUBECTL} -n kube-system delete daemonset kube-proxy")),
                    );
                }
                for pod in programs.iter().filter(|program| !matches!(program, Kubelet | Proxy)) {
                    stop = stop.run(format!("rm -f /etc/kubernetes/manifests/{pod}.yaml"));
                }
                if leaves && !stop.run.is_empty() {
                    stop = stop.run("sleep 25");
                }
                programs.retain(|program| *program == Kubelet);
            }
            if !programs.is_empty() {
                stop = stop.run(systemctl("disable --now", &programs));
            }
            if !stop.run.is_empty() {
                self.steps.push(stop.note(if cluster.host(host).is_some() { "" } else { SKIP_IF_GONE }));
            }
            if leaves {
                self.steps.push(
                    Step::here(format!("Forget the node {host}"))
                        .run(format!("{KUBECTL} delete node {host} --ignore-not-found")),
                );
            }
        }
    }

    fn tidy(&mut self) {
        let Change { old, new, cluster, .. } = self.change;
        for host in &cluster.hosts {
            let copy = self.take_paths(host, |_| true);
            if !copy.is_empty() {
                self.steps.push(Step::on(&host.name, "Update files that need no restart").copy(copy));
            }
        }
        let old_hosts: BTreeSet<&str> = old.services.keys().map(|(host, _)| host.as_str()).collect();
        for host in old_hosts.into_iter().filter(|host| !self.change.wiped.contains(*host)) {
            let is_gone = |path: &&str| !new.files.contains_key(&format!("hosts/{host}{path}"));
            let remove: Vec<String> =
                old.files_on(host).map(|(path, _)| path).filter(is_gone).map(str::to_owned).collect();
            if remove.is_empty() {
                continue;
            }
            let step = Step { remove, ..Step::on(host, "Remove files that nothing reads any more") };
            self.steps.push(if cluster.host(host).is_some() {
                step
            } else {
                step.optional().note(SKIP_IF_GONE)
            });
        }
    }

    fn hand_out_kubeconfigs(&mut self) {
        let Change { old, new, .. } = self.change;
        let is_kubeconfig = |path: &&String| path.starts_with("users/") && path.ends_with(".conf");
        let list = |paths: Vec<&String>| paths.into_iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        let changed =
            list(new.files.keys().filter(is_kubeconfig).filter(|path| self.has_changed(path)).collect());
        if !changed.is_empty() {
            self.steps.push(Step::here("Hand out the new kubeconfigs").note(changed));
        }
        let removed = list(
            old.files.keys().filter(is_kubeconfig).filter(|path| !new.files.contains_key(*path)).collect(),
        );
        if !removed.is_empty() {
            let note = format!(
                "A certificate cannot be revoked: copies of {removed} work until they expire, with the rights of their groups. \
                 To end that sooner, rename those groups or run `clustergen certs rotate ca`."
            );
            self.steps.push(Step::here("Decide about the removed users").note(note));
        }
    }
}

pub(super) const SKIP_IF_GONE: &str = "Skip this if the machine is gone, or serves on under another name.";
