//! Names whatever the old hosts have that is neither kept nor listed elsewhere.
//!
//! Each module passes over only what it can show to be kept, so a field that nobody has heard of is named.
//! Values are left out, since any of them may be a secret.

mod files;
mod kubeadm;
mod pods;
mod units;

use std::collections::{BTreeSet, HashMap};

pub use units::{UnitFiles, directives};

use super::survey::{OldMachine, Survey};
use crate::adopt::collect::paths;
use crate::base::yaml::read::documents;
use crate::base::{File, Node};
use crate::cluster::keys::Store;
use crate::cluster::render::Rendered;
use crate::lint::model::{Host, Mount, Process};
use crate::release::Program;

/// The old cluster beside what the finished spec renders.
struct Sides<'a> {
    survey: &'a Survey<'a>,
    rendered: &'a Rendered,
    new_hosts: HashMap<&'a str, &'a Host>,
}

pub fn name(survey: &Survey<'_>, rendered: &Rendered, store: &Store) {
    let model = survey.read(rendered);
    let hosts = model.clusters.iter().flat_map(|cluster| &cluster.hosts);
    let sides = Sides { survey, rendered, new_hosts: hosts.map(|host| (host.name.as_str(), host)).collect() };
    kubeadm::name(&sides);
    for machine in &survey.machines {
        for process in machine.processes.values() {
            pods::name(&sides, machine, process);
            files::name_kubeconfig_fields(machine, process);
        }
        files::name(&sides, machine, store);
    }
}

impl<'a> Sides<'a> {
    fn new_process(&self, machine: &OldMachine<'_>, program: Program) -> Option<&'a Process> {
        self.new_hosts.get(machine.name.as_str())?.processes.iter().find(|process| process.program == program)
    }
}

/// Empty for a file that is absent or no YAML.
pub fn documents_in(file: Option<File<'_>>) -> Vec<Node> {
    file.and_then(|file| documents(file.path, file.text()?).ok()).unwrap_or_default()
}

fn mounts(process: &Process) -> impl Iterator<Item = &Mount> {
    process.container.iter().flat_map(|container| container.mounts.iter().flatten())
}

/// Whether `new` finds the same files at the mount's path.
fn keeps_mount(new: &Process, mount: &Mount) -> bool {
    let seen = paths::on_host(new, &mount.inside);
    seen.is_some() && seen == mount.outside.as_deref().and_then(paths::tidy)
}

/// All of them, however many. None if there are none.
fn in_full<T: AsRef<str> + Ord>(names: impl IntoIterator<Item = T>) -> Option<String> {
    let names = BTreeSet::from_iter(names);
    (!names.is_empty()).then(|| names.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", "))
}
