//! A step, and the form in which people and scripts get it.

use serde::{Deserialize, Serialize};

use super::action::Action;

/// In a step's `copy`: every file of the host.
pub const WHOLE_HOST: &str = "/";

/// One thing to do. Its parts happen in the order of these fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub title: String,
    /// What to know first. May be empty.
    pub note: String,
    pub on: Site,
    /// With `Site::Hosts`: done on each in turn, with the check between them.
    pub hosts: Vec<String>,
    /// May fail or be skipped if the host is gone.
    pub optional: bool,
    /// Its hosts need not wait for each other, nor for those of like steps beside it.
    pub together: bool,
    /// The node's pods move away first, and may come back after the check.
    pub drains: bool,
    /// Programs to install or replace.
    pub programs: Vec<Download>,
    /// Paths on the host, copied from under `hosts/NAME`, or from `load-balancer/` by their file name.
    pub copy: Vec<String>,
    pub run: Vec<Action>,
    pub remove: Vec<String>,
    /// These wait until all is well, and fail otherwise.
    pub check: Vec<Action>,
    /// The services that run the rendered files once the check has passed.
    pub finishes: Vec<&'static str>,
    /// How to take it back after a failure. Empty where that is not safe.
    pub undo: Vec<Action>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Site {
    /// The user's own machine, in the output folder.
    #[default]
    Operator,
    Hosts,
    LoadBalancer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Download {
    pub name: String,
    pub version: String,
}

/// A step with its actions as shell commands. This is also the public JSON form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Printed {
    pub title: String,
    pub note: String,
    pub on: Site,
    pub hosts: Vec<String>,
    pub optional: bool,
    pub programs: Vec<Download>,
    pub copy: Vec<String>,
    pub run: Vec<String>,
    pub remove: Vec<String>,
    pub check: Vec<String>,
}

pub fn printed(steps: &[Step]) -> Vec<Printed> {
    steps.iter().map(Step::printed).collect()
}

pub fn commands(actions: &[Action]) -> Vec<String> {
    actions.iter().map(|action| action.shell().whole()).collect()
}

impl Step {
    pub fn printed(&self) -> Printed {
        let Self { title, note, on, hosts, optional, programs, copy, run, remove, check, .. } = self.clone();
        Printed {
            title,
            note,
            on,
            hosts,
            optional,
            programs,
            copy,
            run: commands(&run),
            remove,
            check: commands(&check),
        }
    }

    /// Otherwise it is nothing but a note.
    pub fn has_work(&self) -> bool {
        !(self.copy.is_empty() && self.run.is_empty() && self.remove.is_empty() && self.check.is_empty())
    }

    pub(super) fn here(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub(super) fn on(host: &str, title: impl Into<String>) -> Self {
        Self { on: Site::Hosts, hosts: vec![host.to_owned()], ..Self::here(title) }
    }

    pub(super) fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub(super) fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    pub(super) fn together(self) -> Self {
        Self { together: true, ..self }
    }

    pub(super) fn needs(mut self, name: &str, version: impl ToString) -> Self {
        self.programs.push(Download { name: name.to_owned(), version: version.to_string() });
        self
    }

    pub(super) fn copy(mut self, paths: impl IntoIterator<Item = String>) -> Self {
        self.copy.extend(paths);
        self
    }

    pub(super) fn run(self, action: impl Into<Action>) -> Self {
        self.run_all([action])
    }

    pub(super) fn run_all(mut self, actions: impl IntoIterator<Item = impl Into<Action>>) -> Self {
        self.run.extend(actions.into_iter().map(Into::into));
        self
    }

    pub(super) fn check(self, action: impl Into<Action>) -> Self {
        self.check_all([action])
    }

    pub(super) fn check_all(mut self, actions: impl IntoIterator<Item = impl Into<Action>>) -> Self {
        self.check.extend(actions.into_iter().map(Into::into));
        self
    }

    pub(super) fn finishing(mut self, services: impl IntoIterator<Item = &'static str>) -> Self {
        self.finishes.extend(services);
        self
    }
}

/// Steps in order. A step that repeats the one before it on another host joins it, so a pool of workers is one step.
#[derive(Default)]
pub(super) struct Steps(pub Vec<Step>);

impl Steps {
    pub fn extend(&mut self, steps: impl IntoIterator<Item = Step>) {
        steps.into_iter().for_each(|step| self.push(step));
    }

    /// Leaves out a step that has nothing to do.
    pub fn push_if_needed(&mut self, step: Step) {
        self.extend(step.has_work().then_some(step));
    }

    pub fn push(&mut self, mut step: Step) {
        if let Some(last) = self.0.last_mut().filter(|last| last.on == Site::Hosts) {
            let (mut hosts, more) = (std::mem::take(&mut last.hosts), std::mem::take(&mut step.hosts));
            if *last == step {
                hosts.extend(more);
                last.hosts = hosts;
                return;
            }
            (last.hosts, step.hosts) = (hosts, more);
        }
        self.0.push(step);
    }
}
