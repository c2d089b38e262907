//! Units and drop-ins among the spec's files. Each needs a reload, and a restart of its own service alone.

use std::collections::BTreeSet;

use super::action::Action;
use super::rollout::Change;
use super::{Step, Steps};
use crate::cluster::render::services::Service;
use crate::cluster::render::systemd::unit_of;
use crate::cluster::spec::Host;

impl Change<'_> {
    /// Whether a service would read anything else after a restart. `inputs_differ` is the manifests' word on
    /// all files that the spec lists under it.
    pub(super) fn has_new_inputs(&self, host: &Host, service: &Service, inputs_differ: bool) -> bool {
        let mut files = self.cluster.settings.values().flat_map(|settings| settings.files.keys());
        if !inputs_differ
            && files.all(|path| unit_of(path).is_none())
            && self.gone_from(&host.name).next().is_none()
        {
            return false;
        }
        let installed = self.rendered.on(host, &[service]);
        let mut read = installed.iter().flat_map(|one| self.rendered.read_by(&host.name, one));
        let gone: Vec<_> = self.gone_from(&host.name).map(unit_of).collect();
        let mut listed = installed.iter().flat_map(|one| &one.files);
        let is_explained = gone.iter().all(Option::is_some)
            && (!gone.is_empty()
                || listed.any(|path| unit_of(path).is_some() && self.differs_on(host, path)));
        read.any(|path| self.differs_on(host, path))
            || gone.contains(&Some(service.name))
            || (inputs_differ && !is_explained)
    }

    /// Adds the reloads, and at the end the restarts of units that are no service of ours.
    pub(super) fn minding_units(&self, Steps(mut steps): Steps) -> Steps {
        let mut restarts = Steps::default();
        for step in &mut steps {
            self.reloading(step);
            let drop_ins =
                step.remove.iter().filter(|path| unit_of(path).is_some() && path.ends_with(".conf"));
            let others = self.restarts_of_others(step.copy.iter().chain(drop_ins));
            for host in
                step.hosts.iter().filter(|host| !others.is_empty() && self.cluster.host(host).is_some())
            {
                let restart = Step::on(host, "Restart the other units whose files have changed");
                restarts.push(restart.run(Action::ReloadUnits).run_all(others.clone()));
            }
        }
        let end_of_work = steps.iter().rposition(Step::has_work).map_or(0, |last| last + 1);
        steps.splice(end_of_work..end_of_work, restarts.0);
        Steps(steps)
    }

    /// For a step that copies units, or restarts a service that has lost a drop-in.
    fn reloading(&self, step: &mut Step) {
        let is_its_own = |path: &&str| unit_of(path).is_some_and(|unit| step.finishes.contains(&unit));
        let is_unwanted = |path: &&str| step.hosts.iter().all(|host| self.new.file_on(host, path).is_none());
        let gone =
            step.hosts.iter().flat_map(|host| self.gone_from(host)).filter(is_its_own).filter(is_unwanted);
        let gone: BTreeSet<String> = gone.map(str::to_owned).collect();
        let has_units = !gone.is_empty() || step.copy.iter().any(|path| unit_of(path).is_some());
        if has_units && !step.run.contains(&Action::ReloadUnits) {
            step.run.insert(0, Action::ReloadUnits);
        }
        step.run.splice(0..0, gone.into_iter().map(Action::RemoveFile));
    }

    fn restarts_of_others<'p>(&self, paths: impl Iterator<Item = &'p String>) -> Vec<Action> {
        let is_ours = |unit: &str| {
            let mut known = self.new.services.values().chain(self.old.services.values()).flatten();
            known.any(|service| [&*service.name, service.name.trim_end_matches(".timer")].contains(&unit))
        };
        // A template has no process, and a mount or a target would take others with it.
        let others = [".mount", ".automount", ".swap", ".slice", ".target", ".wants", "@"];
        let can_restart = |unit: &&str| !is_ours(unit) && !others.iter().any(|end| unit.ends_with(end));
        let units: BTreeSet<&str> = paths.filter_map(|path| unit_of(path)).collect();
        units.into_iter().filter(can_restart).map(|unit| Action::RestartIfRunning(unit.to_owned())).collect()
    }
}
