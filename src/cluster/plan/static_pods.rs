//! The steps for kubeadm's static pods. An old pod would pass any health check, so each waits for the new one first.

use std::net::SocketAddr;

use super::action::{Action, KubeadmAction, PodAction};
use super::kubeadm::{patches, patches_beside_config};
use super::rollout::Rollout;
use super::units::{LET_BALANCER_NOTICE, forget_rotated_certificate, health, names};
use super::{Health, Need, Step};
use crate::cluster::render::Installed;
use crate::cluster::render::services::{APISERVER, CONTROL_PLANE as PODS, KUBELET};
use crate::cluster::spec::Host;
use crate::release::Program;

/// What the kubelet itself would give a pod, in seconds.
const USUAL_GRACE: u32 = 30;

impl Rollout<'_> {
    pub(super) fn update_pods(&mut self, host: &Host) {
        let (cluster, locked) = (self.cluster, self.after);
        let mut due = PODS.to_vec();
        due.retain(|pod| self.need(host, pod) != Need::Nothing);
        let needs: Vec<Need> = due.iter().map(|pod| self.need(host, pod)).collect();
        if due.is_empty() {
            return;
        }
        let (pods, is_first) = (self.change.rendered.on(host, &due), host.name == locked.first_control_plane);
        let mut step = Step::on(&host.name, "Update the control plane").copy(self.take_files(host, &PODS));
        // It starts the pods, and once its own certificate has expired, it exits at its start.
        let has_expired = self.change.facts.is_none() && self.change.etcd_is_down;
        if has_expired || self.health(host, KUBELET) != Health::Healthy {
            let forget = forget_rotated_certificate(&cluster.settings_on(host, Program::Kubelet));
            step = step.copy(self.take_files(host, &[KUBELET])).run_all(forget);
            step = step.run_all(Action::systemctl("restart", [KUBELET.name]));
        }
        if needs.contains(&Need::Upgrade) {
            // kubeadm itself waits for each pod that it replaces.
            let to = is_first.then(|| cluster.kubernetes.to_string());
            step = (self.without_old_patches(host, step).needs("kubeadm", cluster.kubernetes))
                .run(KubeadmAction::Upgrade { to, options: patches(cluster, host) });
        } else if needs.iter().any(|need| *need != Need::Restart) {
            step = (self.without_old_patches(host, step))
                .run(PodAction::Remember(names(&pods).collect()))
                .run(KubeadmAction::WriteManifests {
                    is_first,
                    options: patches_beside_config(cluster, host),
                })
                .run_all(self.replacing(host, &pods));
        } else {
            step = step
                .run_all(pods.iter().map(|pod| PodAction::Restart(pod.service.name, grace(pod))))
                .run_all(self.hurrying(&pods));
        }
        step = step.check_health(&pods);
        if needs.contains(&Need::Upgrade) {
            // It may also restart the kubelet, which is the new one if that is installed by now.
            step = self.awaiting_pods_of_new_kubelet(host, self.draining_for_upgrade(host, step));
        } else if due.contains(&APISERVER) && locked.control_planes.len() > 1 {
            step = step.check(LET_BALANCER_NOTICE);
        }
        if self.can_undo(host, &due) {
            let back =
                Step::default().run(PodAction::Remember(names(&pods).collect())).run(Action::PutFilesBack);
            step.undo =
                back.run_all(self.replacing(host, &pods)).run_all(pods.iter().map(|pod| health(pod))).run;
        }
        self.steps.push(step);
        self.update_balancer();
    }

    /// The kubelet restarts a pod only when its manifest changes, and the files that it reads are no part of that.
    fn replacing(&self, host: &Host, pods: &[&Installed]) -> Vec<PodAction> {
        let replace = pods.iter().map(|pod| PodAction::Replace(pod.service.name, grace(pod)));
        // The kubelet would let an apiserver wait for its watches for half a minute.
        let apiserver = pods.iter().filter(|pod| pod.service == APISERVER && self.change.facts.is_some());
        let cut_short = apiserver
            .map(|pod| PodAction::CutShort(APISERVER.name, self.cluster.api_socket(host), grace(pod)));
        replace
            .chain(cut_short)
            .chain(self.hurrying(pods))
            .chain(names(pods).map(PodAction::IsReplaced))
            .collect()
    }

    /// Only `apply` gets from one restart to the next fast enough for the kubelet to take them for crashes.
    fn hurrying(&self, pods: &[&Installed]) -> Vec<PodAction> {
        names(pods).filter(|_| self.change.facts.is_some()).map(PodAction::EndBackoff).collect()
    }

    /// A kubelet of another release or cgroup driver may take the same manifests for other pods, and replace them.
    pub(super) fn awaiting_pods_of_new_kubelet(&self, host: &Host, step: Step) -> Step {
        let pods = self.change.rendered.on(host, &PODS);
        if pods.is_empty() {
            return step;
        }
        let port = self.cluster.settings_on(host, Program::Kubelet).kubelet_port();
        let kubelet_url = format!("https://{}", SocketAddr::new(host.address, port));
        let is_settled =
            |name| PodAction::IsSettled { name, node: host.name.clone(), kubelet_url: kubelet_url.clone() };
        let step = step.check_all(names(&pods).map(is_settled)).check_all(pods.iter().map(|pod| health(pod)));
        step.check_all((self.after.control_planes.len() > 1).then_some(LET_BALANCER_NOTICE))
    }
}

fn grace(pod: &Installed) -> u32 {
    pod.grace.unwrap_or(USUAL_GRACE)
}
