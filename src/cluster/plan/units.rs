//! What steps do with a host's services.

use std::collections::BTreeSet;

use super::action::{Action, ApiAction, Condition};
use super::{Site, Step};
use crate::base::prose;
use crate::cluster::pki::Leaf;
use crate::cluster::render::services::{KUBELET, Probe};
use crate::cluster::render::{BALANCER_CONFIG, Installed};
use crate::cluster::spec::{Cluster, Settings};

/// Without it, the next apiserver could stop while the balancer still takes this one for down.
pub const LET_BALANCER_NOTICE: Action = Action::Pause(2);
/// A kubelet looks at its manifests every 20 seconds.
pub const LET_KUBELET_NOTICE: Action = Action::Pause(25);

pub fn names<'a>(units: &'a [&Installed]) -> impl Iterator<Item = &'static str> + 'a {
    units.iter().map(|unit| unit.service.name)
}

impl Step {
    pub(super) fn about(verb: &str, host: &str, units: &[&Installed]) -> Self {
        Self::on(host, format!("{verb} {}", prose::list(names(units))))
    }

    pub(super) fn copy_files(self, units: &[&Installed]) -> Self {
        self.copy(units.iter().flat_map(|unit| unit.files.clone()).collect::<BTreeSet<_>>())
    }

    pub(super) fn needs_programs(self, unit: &Installed) -> Self {
        unit.service.programs.iter().fold(self, |step, program| step.needs(program, &unit.version))
    }

    pub(super) fn systemctl(self, verb: &'static str, units: &[&Installed]) -> Self {
        self.run_all(Action::systemctl(verb, names(units)))
    }

    /// Not `start`, which would leave alone what a reused machine still runs.
    pub(super) fn restart(self, units: &[&Installed]) -> Self {
        let lingering =
            units.iter().filter_map(|unit| Some(Action::BeginShutdown(unit.service.name, unit.grace?)));
        let alike = units.chunk_by(|a, b| a.service.restart == b.service.restart);
        alike.fold(self.run_all(lingering), |step, units| step.systemctl(units[0].service.restart, units))
    }

    /// Waits until the services work, and so finishes them.
    pub(super) fn check_health(self, units: &[&Installed]) -> Self {
        self.check_all(units.iter().map(|unit| health(unit))).finishing(names(units))
    }

    /// Has the units run their present files, whatever they did before, and waits for them.
    pub fn bring_up(self, units: &[&Installed]) -> Self {
        self.run(Action::ReloadUnits).systemctl("enable", units).restart(units).check_health(units)
    }

    /// For units that ran well on their old files, and can again.
    pub(super) fn undone_by_restart(self, units: &[&Installed]) -> Self {
        let checkpoints = self.run.iter().filter_map(|action| match action {
            Action::DropCheckpoint { path, .. } => Some(Action::PutCheckpointBack(path.clone())),
            _ => None,
        });
        let back = Self::default().run_all([Action::PutFilesBack, Action::ReloadUnits]);
        let back = back.run_all(checkpoints).restart(units);
        Self { undo: back.run_all(units.iter().map(|unit| health(unit))).run, ..self }
    }
}

pub fn health(installed: &Installed) -> Action {
    Condition::Healthy(installed.service.name, installed.health.clone()).into()
}

/// A kubelet calls itself healthy even when the API turns it away, so this tries its credentials.
pub fn node_reaches_api(cluster: &Cluster) -> Condition {
    let (stem, url) = (Leaf::KUBELET_CLIENT.stem(), format!("{}/api", cluster.api_url()));
    Condition::Healthy(KUBELET.name, Probe::AsClient { stem, url })
}

/// A kubelet that renews its own certificate prefers its stored one to ours, even after that one's CA is dropped.
pub fn forget_rotated_certificate(kubelet: &Settings) -> Option<Action> {
    rotated_certificate(kubelet).map(Action::RemoveFile)
}

/// Where a kubelet that renews its own certificate keeps it.
pub fn rotated_certificate(kubelet: &Settings) -> Option<String> {
    let folder = kubelet.flag("cert-dir").unwrap_or("/var/lib/kubelet/pki");
    (kubelet.switch("rotate-certificates", "rotateCertificates") == Some(true))
        .then(|| format!("{folder}/kubelet-client-current.pem"))
}

pub fn load_balancer(title: &str) -> Step {
    Step { on: Site::LoadBalancer, ..Step::here(title) }
        .copy([BALANCER_CONFIG.to_owned()])
        .run(Action::ValidateBalancer)
        .run_all(Action::systemctl("reload-or-restart", ["haproxy"]))
}

pub fn start_load_balancer() -> Step {
    load_balancer("Start the load balancer").run_all(Action::systemctl("enable", ["haproxy"]))
}

pub fn apply_objects() -> Step {
    Step::here("Apply the API objects").run(ApiAction::Apply(None))
}
