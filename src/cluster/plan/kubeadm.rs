//! The steps that go through kubeadm.

use super::action::{Action, ApiAction, KubeadmAction};
use super::rollout::Rollout;
use super::units::names;
use super::{Health, Need, Order, STORED_CONFIG, Step};
use crate::cluster::keys::{Authority, Secret};
use crate::cluster::lock::LockedCluster;
use crate::cluster::pki::Leaf;
use crate::cluster::render::Rendered;
use crate::cluster::render::kubeadm::{CONFIG, KUBELET_KUBECONFIG, PATCHES, has_patches};
use crate::cluster::render::services::{APISERVER, CONTROL_PLANE as PODS, KUBELET, PROXY};
use crate::cluster::spec::{Cluster, Host, Role};
use crate::release::Program;

/// kubeadm works these out on the host when it joins.
const KUBELET_FLAGS_FOUND_ON_HOST: [&str; 2] = ["pod-infra-container-image", "resolv-conf"];

/// `kubeadm init` or `kubeadm join`. With `is_repeat`, on top of what an earlier one has left.
pub fn enrol(
    cluster: &Cluster,
    locked: &LockedCluster,
    rendered: &Rendered,
    host: &Host,
    is_repeat: bool,
) -> Step {
    let is_first = host.name == locked.first_control_plane;
    let (skipped, mut options) = (cluster.skipped_kubeadm_phases(), String::new());
    if is_first && !skipped.is_empty() && !cluster.kubernetes.kubeadm_config_has_phases() {
        options += &format!(" --skip-phases={}", skipped.join(","));
    }
    options += &patches_beside_config(cluster, host);
    if is_repeat {
        let files = PODS.map(|pod| format!("FileAvailable--etc-kubernetes-manifests-{}.yaml", pod.name));
        options += &format!(
            " --ignore-preflight-errors={},FileAvailable--etc-kubernetes-bootstrap-kubelet.conf,\
             DirAvailable--etc-kubernetes-manifests,Port-{},Port-10250,Port-10257,Port-10259",
            files.join(","),
            cluster.api_port
        );
    }
    let (step, service) = match (is_first, host.has(Role::ControlPlane)) {
        (true, _) => (Step::on(&host.name, "Start the first control plane"), APISERVER),
        (_, true) => (Step::on(&host.name, "Join the control plane"), APISERVER),
        _ => (Step::on(&host.name, "Join the workers").together(), KUBELET),
    };
    let step = step
        .run_all(Action::systemctl("enable", [KUBELET.name]))
        .run(if is_first { KubeadmAction::Init { options } } else { KubeadmAction::Join { options } })
        .check_health(&rendered.on(host, &[service]));
    let started = rendered.on(host, &[&PODS[..], &[KUBELET, PROXY]].concat());
    Step { finishes: names(&started).chain(is_first.then_some(STORED_CONFIG)).collect(), ..step }
}

/// For commands that do not read our config.
pub(super) fn patches(cluster: &Cluster, host: &Host) -> String {
    let flag =
        if cluster.kubernetes.kubeadm_config_has_phases() { "patches" } else { "experimental-patches" };
    if has_patches(cluster, host) { format!(" --{flag} {PATCHES}") } else { String::new() }
}

/// For commands that read our config, which names the patches itself where it can.
pub(super) fn patches_beside_config(cluster: &Cluster, host: &Host) -> String {
    if cluster.kubernetes.kubeadm_config_has_phases() { String::new() } else { patches(cluster, host) }
}

impl Rollout<'_> {
    pub(super) fn through_kubeadm(&mut self) {
        let nodes = Order::NodesStarting(self.after).of(self.cluster);
        let Some((&first, others)) = nodes.split_first() else { return };
        let (new, existing): (Vec<&Host>, Vec<&Host>) = others.iter().partition(|host| self.is_new(host));

        let control_planes = existing.iter().copied().filter(|host| host.has(Role::ControlPlane));
        let can_go_ahead = |host: &&Host| {
            self.health(first, APISERVER) == Health::Healthy
                && self.health(host, APISERVER) != Health::Healthy
                && self.need(first, APISERVER) < Need::Upgrade
        };
        let (to_repair, later): (Vec<&Host>, Vec<&Host>) = control_planes.partition(can_go_ahead);
        if self.is_new(first) {
            // `kubeadm init` dials the endpoint.
            self.update_balancer();
            self.enrol(first);
            to_repair.iter().for_each(|host| self.update_pods(host));
        } else {
            self.update_first(first, &to_repair);
        }
        for host in self.unwell_first(later.into_iter(), APISERVER) {
            self.update_pods(host);
        }
        self.update_balancer();
        self.publish_cluster_info();
        if !new.is_empty() {
            // They need a role from there to join.
            self.apply_objects();
        }
        let namesakes =
            new.iter().filter(|host| self.change.facts.is_some_and(|facts| facts.may_be_ready(&host.name)));
        let step = Step::here("Wait until the API misses the Nodes that join again");
        let step = step.note("kubeadm lets no host join under the name of a Node that is Ready.");
        self.steps
            .push_if_needed(step.check_all(namesakes.map(|host| ApiAction::NodeIsDown(host.name.clone()))));
        for host in new {
            self.enrol(host);
        }
        for host in [first].into_iter().chain(existing) {
            self.update_kubelet(host);
        }
        if !self.is_new(first) || self.endpoint_moves() {
            self.update_proxy(first);
        }
    }

    fn is_new(&self, host: &Host) -> bool {
        self.need(host, KUBELET) == Need::Start
    }

    fn endpoint_moves(&self) -> bool {
        self.before.endpoint != self.after.endpoint
    }

    fn enrol(&mut self, host: &Host) {
        let (release, name, facts) = (self.cluster.kubernetes, &host.name, self.change.facts);

        let is_repeat = facts.is_some_and(|facts| facts.of(name, KUBELET.name).was_begun);
        let files = self.take_files(host, &[&PODS[..], &[KUBELET]].concat());
        let step = enrol(self.cluster, self.after, self.change.rendered, host, is_repeat).copy(files);
        self.steps.push(step.needs("kubeadm", release).needs("kubelet", release));
    }

    /// The other hosts, and upgrades, read the config from the cluster. It goes there once the first control plane
    /// has shown that it works, which also lets a change mend an apiserver that is down.
    /// Others that are down go before it, since it may be the last that works.
    fn update_first(&mut self, first: &Host, to_repair: &[&Host]) {
        let is_owed =
            self.change.facts.is_some_and(|facts| facts.of(&first.name, STORED_CONFIG).need != Need::Nothing);
        if !self.change.differs_on(first, CONFIG) && !is_owed {
            return to_repair.iter().chain([&first]).for_each(|host| self.update_pods(host));
        }
        let upload = Step::on(&first.name, "Store the new config in the cluster");
        let upload = upload.run(KubeadmAction::UploadConfig).finishing([STORED_CONFIG]);
        if self.need(first, APISERVER) == Need::Upgrade {
            // Without its CA's key, the new kubeadm wants its own release's kubeconfigs to be there.
            let upload = upload.needs("kubeadm", self.cluster.kubernetes).copy(self.take_files(first, &PODS));
            self.steps.push(upload);
            self.update_pods(first);
        } else if self.endpoint_moves() || !to_repair.is_empty() {
            // While admin.conf still names the endpoint that answers.
            let upload = upload.copy(self.take_paths(first, |path| path == CONFIG));
            self.steps.push(upload);
            to_repair.iter().chain([&first]).for_each(|host| self.update_pods(host));
        } else {
            self.update_pods(first);
            let upload = upload.copy(self.take_paths(first, |path| path == CONFIG));
            self.steps.push(upload);
        }
    }

    /// kubeadm applies whatever lies in the folder, so a patch that is gone cannot wait for the tidying at the end.
    pub(super) fn without_old_patches(&self, host: &Host, step: Step) -> Step {
        let gone = self.change.gone_from(&host.name).filter(|path| path.starts_with(PATCHES));
        step.run_all(gone.map(|path| Action::RemoveFile(path.to_owned())))
    }

    /// `kubeadm init phase bootstrap-token` would do this too, but older releases refuse to run it with two CAs.
    fn publish_cluster_info(&mut self) {
        let [old, new] = self.change.keys(Secret::Authority(Authority::Cluster));
        if old != new || self.endpoint_moves() {
            let step = Step::here("Publish the CA and the endpoint in cluster-info");
            self.steps.push(step.run(ApiAction::PublishClusterInfo(self.cluster.api_url())));
        }
    }

    fn update_kubelet(&mut self, host: &Host) {
        let (cluster, need) = (self.cluster, self.need(host, KUBELET));
        let kubelet = self.change.rendered.on(host, &[KUBELET]);
        let arguments = kubelet.iter().find_map(|one| one.kubeadm_args.as_deref()).unwrap_or_default();
        let has_new_marks = self.change.old.marks(&host.name) != self.change.new.marks(&host.name);
        if need == Need::Nothing && has_new_marks && self.can_reach(&host.name) {
            let step = Step::on(&host.name, "Record the labels and taints, should the node register again");
            self.steps.push(step.together().run(write_kubelet_flags(cluster, arguments)));
        }
        if matches!(need, Need::Nothing | Need::Start) {
            return;
        }
        let services = self.minding_runtime(host, &[KUBELET]);
        let units = self.change.rendered.on(host, &services);
        let has_runtime = self.runtime_waits_for_kubelet(host);
        let title = if has_runtime { "Restart containerd and the kubelet" } else { "Restart the kubelet" };
        let step = Step::on(&host.name, title).copy(self.take_files(host, &services));
        let mut step = self.draining_for_kubelet(host, step);
        if need == Need::Upgrade {
            let release = cluster.kubernetes;
            step = step.needs("kubeadm", release).needs("kubelet", release);
        }
        if need != Need::Restart || has_new_marks {
            let takes_patches = cluster.kubernetes.kubeadm_patches_kubelet();
            let options = if takes_patches { patches(cluster, host) } else { String::new() };
            step = (self.without_old_patches(host, step))
                .run(KubeadmAction::WriteKubeletConfig { options })
                .run(write_kubelet_flags(cluster, arguments))
                .dropping_checkpoints(&cluster.settings_on(host, Program::Kubelet));
        }
        let is_reissued = self.change.differs_on(host, &format!("{}.crt", Leaf::KUBELET_CLIENT.stem()));
        if (is_reissued || self.was_begun(host, KUBELET))
            && !arguments.contains("--rotate-certificates=false")
        {
            // A kubelet that rotates prefers the certificate that it stored, and kubeadm may have named that one.
            step = step.copy([KUBELET_KUBECONFIG.to_owned()]);
            step.copy.sort();
            step.copy.dedup();
            step = step.run(Action::RemoveFile("/var/lib/kubelet/pki/kubelet-client-current.pem".into()));
        }
        if self.change.facts.is_some() {
            // Its package may have been replaced, or the unit disabled.
            step = step.run(Action::ReloadUnits).systemctl("enable", &units);
        }
        step = step.restart(&units).check_health(&units).check_all(self.kubelet_works());
        if need == Need::Upgrade || has_runtime {
            step = self.awaiting_pods_of_new_kubelet(host, step);
        }
        if self.can_undo(host, &services) {
            step = step.undone_by_restart(&units);
        }
        self.steps.push(step);
    }

    fn update_proxy(&mut self, first: &Host) {
        let has_changed = self.need(first, PROXY) >= Need::Reconfigure;
        if self.cluster.has_proxy && (has_changed || self.endpoint_moves()) {
            let step = Step::on(&first.name, "Update kube-proxy").run(KubeadmAction::UpdateProxy);
            self.steps.push(step);
            let restart = ApiAction::RestartPods("daemonset", PROXY.name);
            self.steps.push(Step::here("Restart kube-proxy").run(restart));
        }
    }
}

/// kubeadm writes this file only when a node joins.
fn write_kubelet_flags(cluster: &Cluster, arguments: &str) -> KubeadmAction {
    let is_kept = |name: &&str| {
        !cluster.kubernetes.flag(Program::Kubelet, name).is_absent()
            && !arguments.contains(&format!("--{name}="))
    };
    let kept = KUBELET_FLAGS_FOUND_ON_HOST.into_iter().filter(is_kept).collect();
    KubeadmAction::WriteKubeletFlags { arguments: arguments.to_owned(), kept }
}
