//! The steps that go through kubeadm.

use super::Step;
use super::commands::{KUBECTL, health};
use super::rollout::{Need, Rollout};
use crate::lock::Memory;
use crate::release::Program;
use crate::render::quote::shell_word;
use crate::render::{KUBEADM_CONFIG_PATH as CONFIG, KUBEADM_PATCHES as PATCHES};
use crate::spec::{Cluster, Host, Role};

const PODS: [Program; 3] = [Program::Apiserver, Program::ControllerManager, Program::Scheduler];

/// `kubeadm init` or `kubeadm join`.
pub fn enrol(cluster: &Cluster, memory: &Memory, host: &Host) -> Step {
    let release = cluster.kubernetes;
    let (title, mut command) = if host.name == memory.first_control_plane {
        ("Start the first control plane", format!("kubeadm init --config {CONFIG} --skip-token-print"))
    } else if host.has(Role::ControlPlane) {
        ("Join the control plane", format!("kubeadm join --config {CONFIG}"))
    } else {
        ("Join the workers", format!("kubeadm join --config {CONFIG}"))
    };
    let skipped = cluster.skipped_kubeadm_phases();
    if host.name == memory.first_control_plane && !skipped.is_empty() && !release.kubeadm_config_has_phases()
    {
        command += &format!(" --skip-phases={}", skipped.join(","));
    }
    command += &patches_beside_config(cluster, host);
    let program = if host.has(Role::ControlPlane) { Program::Apiserver } else { Program::Kubelet };
    Step::on(&host.name, title)
        .run("systemctl enable kubelet")
        .run(command)
        .check(health(cluster, memory, host, program))
}

/// For commands that do not read our config.
fn patches(cluster: &Cluster, host: &Host) -> String {
    let flag =
        if cluster.kubernetes.kubeadm_config_has_phases() { "patches" } else { "experimental-patches" };
    if host.has_kubeadm_patches() { format!(" --{flag} {PATCHES}") } else { String::new() }
}

/// For commands that read our config, which names the patches itself where it can.
fn patches_beside_config(cluster: &Cluster, host: &Host) -> String {
    if cluster.kubernetes.kubeadm_config_has_phases() { String::new() } else { patches(cluster, host) }
}

impl Rollout<'_> {
    pub(super) fn through_kubeadm(&mut self) {
        let (cluster, memory) = (self.change.cluster, &self.change.new_lock.cluster);
        let mut nodes: Vec<&Host> = cluster.hosts.iter().filter(|host| host.runs(Program::Kubelet)).collect();
        nodes.sort_by_key(|host| (host.name != memory.first_control_plane, !host.has(Role::ControlPlane)));
        let (new, existing): (Vec<_>, Vec<_>) =
            nodes.into_iter().partition(|host| self.need(host, Program::Kubelet) == Need::Start);

        let first = existing.first().filter(|host| host.name == memory.first_control_plane);
        if let Some(first) = first {
            self.upload_config(first);
        }
        for host in existing.iter().filter(|host| host.has(Role::ControlPlane)) {
            self.update_pods(host);
        }
        for host in new {
            let files = self.take_files(host, &[&PODS[..], &[Program::Kubelet]].concat());
            let step = enrol(cluster, memory, host)
                .needs("kubeadm", cluster.kubernetes)
                .needs("kubelet", cluster.kubernetes);
            self.steps.push(step.copy(files));
        }
        self.update_balancer();
        for host in &existing {
            self.update_kubelet(host);
        }
        if let Some(first) = first.filter(|first| {
            matches!(self.need(first, Program::Proxy), Need::Start | Need::Reconfigure | Need::Upgrade)
        }) {
            let command = format!("kubeadm init phase addon kube-proxy --config {CONFIG}");
            self.steps.push(Step::on(&first.name, "Update kube-proxy").run(command));
            self.steps.push(
                Step::here("Restart kube-proxy")
                    .run(format!("{KUBECTL} -n kube-system rollout restart daemonset kube-proxy")),
            );
        }
    }

    /// Joins and upgrades read the config from the cluster, not from our file.
    fn upload_config(&mut self, first: &Host) {
        let files = self.take_paths(first, |path| path == CONFIG || path.starts_with(PATCHES));
        if files.iter().any(|path| path == CONFIG) {
            let mut step = Step::on(&first.name, "Store the new config in the cluster");
            if self.need(first, Program::Apiserver) == Need::Upgrade {
                step = step.needs("kubeadm", self.change.cluster.kubernetes);
            }
            self.steps.push(
                step.copy(files).run(format!("kubeadm init phase upload-config all --config {CONFIG}")),
            );
        } else if !files.is_empty() {
            self.steps.push(Step::on(&first.name, "Update the patches").copy(files));
        }
    }

    fn update_pods(&mut self, host: &Host) {
        let (cluster, memory) = (self.change.cluster, &self.change.new_lock.cluster);
        let needs = PODS.map(|program| self.need(host, program));
        if needs.iter().all(|need| *need == Need::Nothing) {
            return;
        }
        let is_first = host.name == memory.first_control_plane;
        let mut step = Step::on(&host.name, "Update the control plane").copy(self.take_files(host, &PODS));
        if needs.contains(&Need::Upgrade) {
            let command =
                if is_first { format!("apply v{} --yes", cluster.kubernetes) } else { "node".into() };
            let skip = if memory.etcd_is_too_old_for_kubeadm() {
                " --ignore-preflight-errors=ExternalEtcdVersion"
            } else {
                ""
            };
            let command = format!(
                "kubeadm upgrade {command} --certificate-renewal=false{skip}{}",
                patches(cluster, host)
            );
            step = step.needs("kubeadm", cluster.kubernetes).run(command);
        } else if needs.iter().any(|need| matches!(need, Need::Start | Need::Reconfigure)) {
            let phase = if is_first {
                "init phase control-plane all"
            } else {
                "join phase control-plane-prepare control-plane"
            };
            // The kubelet looks at its manifests every 20 seconds. Until then the old pod would pass the check.
            step = step
                .run(format!("kubeadm {phase} --config {CONFIG}{}", patches_beside_config(cluster, host)))
                .run("sleep 25");
        }
        for (program, need) in PODS.into_iter().zip(needs).filter(|(_, need)| *need != Need::Nothing) {
            if need == Need::Restart {
                // Deleting a static pod through the API does not restart it.
                step = step.run(format!("crictl ps -q --name '^{program}$' | xargs -r crictl stop"));
            }
            step = step.check(health(cluster, memory, host, program));
        }
        self.steps.push(step);
    }

    fn update_kubelet(&mut self, host: &Host) {
        let (cluster, need) = (self.change.cluster, self.need(host, Program::Kubelet));
        if need == Need::Nothing {
            return;
        }
        let mut step =
            Step::on(&host.name, "Restart the kubelet").copy(self.take_files(host, &[Program::Kubelet]));
        if need == Need::Upgrade {
            step = step
                .note(self.drain_note())
                .needs("kubeadm", cluster.kubernetes)
                .needs("kubelet", cluster.kubernetes);
        }
        if need != Need::Restart {
            // kubeadm writes this file only when a node joins.
            let arguments =
                self.installed(host, Program::Kubelet).and_then(|kubelet| kubelet.kubeadm_args.as_deref());
            let line = format!("KUBELET_KUBEADM_ARGS=\"{}\"", arguments.unwrap_or_default());
            let patches = if cluster.kubernetes.kubeadm_patches_kubelet() {
                patches(cluster, host)
            } else {
                String::new()
            };
            step = (step.run(format!("kubeadm upgrade node phase kubelet-config{patches}")))
                .run(format!("printf '%s\\n' {} > /var/lib/kubelet/kubeadm-flags.env", shell_word(&line)));
        }
        let check = health(cluster, &self.change.new_lock.cluster, host, Program::Kubelet);
        self.steps.push(step.run("systemctl restart kubelet").check(check));
    }
}
