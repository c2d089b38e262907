//! What a kubelet's restart takes along: the runtime, which must agree with it on the cgroup driver, and a drain.

use super::rollout::Rollout;
use super::{Health, Need, Step};
use crate::cluster::render::services::{CONTAINERD, KUBELET, Service};
use crate::cluster::spec::Host;

impl Rollout<'_> {
    /// One that is down, or gets another version, does not wait: the control plane's pods may need it first.
    pub(super) fn runtime_waits_for_kubelet(&self, host: &Host) -> bool {
        (Need::Restart..=Need::Reconfigure).contains(&self.need(host, CONTAINERD))
            && self.health(host, CONTAINERD) == Health::Healthy
            && (Need::Reconfigure..=Need::Upgrade).contains(&self.need(host, KUBELET))
    }

    /// Those of `services` whose moment it is, and the runtime if it has waited for them.
    pub(super) fn minding_runtime<'s>(&self, host: &Host, services: &[&'s Service]) -> Vec<&'s Service> {
        let mut services = services.to_vec();
        if self.runtime_waits_for_kubelet(host) {
            services.retain(|service| *service != CONTAINERD);
            if services.contains(&KUBELET) {
                services.insert(0, CONTAINERD);
            }
        }
        services
    }

    /// For the step that restarts a kubelet.
    pub(super) fn draining_for_kubelet(&self, host: &Host, step: Step) -> Step {
        match self.need(host, KUBELET) {
            Need::Upgrade => self.draining_for_upgrade(host, step),
            _ if self.runtime_waits_for_kubelet(host) => {
                self.draining(step, "A change to both containerd and the kubelet")
            }
            _ => step,
        }
    }

    pub(super) fn draining_for_upgrade(&self, host: &Host, step: Step) -> Step {
        let is_new_minor = self.change.facts.map_or(self.change.is_minor_upgrade(), |facts| {
            facts.of(&host.name, KUBELET.name).is_behind || facts.cordoned.contains(&host.name)
        });
        if is_new_minor { self.draining(step, "A new minor release") } else { step }
    }

    fn draining(&self, step: Step, cause: &str) -> Step {
        let note = match self.change.facts {
            Some(_) => format!("{cause} may restart containers, so each node is drained first."),
            None => format!(
                "{cause} may restart containers: `kubectl drain` each node first, and uncordon it after."
            ),
        };
        Step { drains: true, ..step.note(note) }
    }
}
