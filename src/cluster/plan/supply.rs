//! Adds to a plan what its hosts lack from outside. All of it is fetched and checked before anything changes.

use std::collections::{BTreeMap, BTreeSet};

use super::action::{Action, SupplyAction};
use super::{Step, Steps};
use crate::cluster::render::services::{Binary, CONTAINERD, KUBELET, Package, Service};
use crate::cluster::spec::{Cluster, Host, ProgramSource};
use crate::cluster::supply::{self, STORE};
use crate::release::{Etcd, Program};

/// What one host is yet to get.
#[derive(Clone, Debug, Default)]
pub struct Lack {
    pub packages: BTreeSet<Package>,
    /// Not in /usr/local/bin yet.
    pub binaries: Vec<Binary>,
    pub needs_images: bool,
    /// Its source is known to have no archive of images for it.
    pub must_pull_images: bool,
    /// It runs pods already, and so needs a new pause image before containerd's config names it.
    pub is_node: bool,
    /// Of all its programs, lacking or not.
    pub versions: BTreeSet<String>,
}

/// By host.
pub type Lacks = BTreeMap<String, Lack>;

impl Lack {
    /// All that the spec has the host get for some of its services.
    pub fn of(cluster: &Cluster, etcd: Etcd, host: &Host, is_meant: impl Fn(&str) -> bool) -> Self {
        let mut lack = Self::default();
        if cluster.prepares_hosts {
            lack.packages = supply::packages(cluster, host, |service: &Service| is_meant(service.name));
        }
        if let Some(source) = &cluster.programs {
            lack.binaries = supply::binaries(cluster, etcd, host);
            lack.versions = lack.binaries.iter().map(|binary| binary.version.clone()).collect();
            lack.binaries.retain(|binary| is_meant(binary.service));
            lack.needs_images = takes_images(source, host) && !lack.binaries.is_empty();
        }
        if cluster.prepares_hosts && !lack.binaries.is_empty() {
            lack.packages.extend(supply::packages_to_fetch(cluster));
        }
        lack
    }
}

pub fn takes_images(source: &ProgramSource, host: &Host) -> bool {
    *source != ProgramSource::Upstream && host.runs(Program::Kubelet)
}

/// A program is put in place by the first step that asks for it, since any restart would take it up.
pub fn supplied(cluster: &Cluster, lacks: &Lacks, mut steps: Vec<Step>) -> Vec<Step> {
    let mut unasked: BTreeMap<&str, Vec<Binary>> =
        lacks.iter().map(|(host, lack)| (host.as_str(), lack.binaries.clone())).collect();
    for step in &mut steps {
        let is_asked = |binary: &mut Binary| {
            let name = if binary.is_optional() { binary.service } else { binary.name };
            let mut named = step.programs.iter().filter(|one| one.version == binary.version);
            named.any(|one| [name, binary.name].contains(&&*one.name))
                || (binary.service == CONTAINERD.name && step.finishes.contains(&CONTAINERD.name))
        };
        let mut asked = BTreeSet::new();
        for host in &step.hosts {
            asked.extend(
                unasked.get_mut(host.as_str()).into_iter().flat_map(|all| all.extract_if(.., is_asked)),
            );
        }
        if !asked.is_empty() {
            step.run.insert(0, SupplyAction::Place(asked.into_iter().collect()).into());
        }
    }

    let mut all = Steps::default();
    all.extend(lacks.iter().filter_map(|(host, lack)| fetching(cluster, host, lack)));
    for ((host, lack), binaries) in lacks.iter().zip(unasked.into_values()) {
        let packages = Some(Vec::from_iter(lack.packages.iter().copied())).filter(|all| !all.is_empty());
        let placing = (!binaries.is_empty()).then_some(SupplyAction::Place(binaries));
        let step = Step::on(host, "Install what the host lacks").together();
        all.push_if_needed(step.run_all(packages.map(SupplyAction::Install)).run_all(placing));
    }
    // A new node's runtime never shares a step with its kubelet.
    let with_runtime = (steps.iter())
        .rposition(|step| step.finishes.contains(&CONTAINERD.name) && !step.finishes.contains(&KUBELET.name));
    let later = steps.split_off(with_runtime.map_or(0, |last| last + 1));
    for (is_node, steps) in [(true, steps), (false, later)] {
        let import = |host| Step::on(host, "Import the images").together().run(SupplyAction::ImportImages);
        let due = lacks.iter().filter(|(_, lack)| lack.needs_images && lack.is_node == is_node);
        all.extend(due.map(|(host, _)| import(host)));
        all.0.extend(steps);
    }
    all.0
}

/// What is in use has a second link, and so outlives its place in the store.
fn keeping(lack: &Lack) -> SupplyAction {
    SupplyAction::Keep(lack.versions.iter().cloned().collect())
}

fn fetching(cluster: &Cluster, host: &str, lack: &Lack) -> Option<Step> {
    let source = cluster.programs.as_ref()?;
    if lack.binaries.is_empty() && !lack.needs_images {
        return None;
    }
    let mut note = match source {
        ProgramSource::Upstream => "Each host downloads them from dl.k8s.io and GitHub.".to_owned(),
        ProgramSource::Mirror(_) => "Each host downloads them from the mirror.".to_owned(),
        ProgramSource::Folder(folder) => format!(
            "`apply` sends them. By hand, check them and copy them from {folder} to the same paths in {STORE}, with `images/`."
        ),
    };
    if lack.must_pull_images {
        note += " The source has no `images/*.tar`, so the nodes must reach a registry.";
    }
    let mut step = Step::on(host, "Fetch and check the programs").note(note).together();
    let mut means = supply::packages_to_fetch(cluster).to_vec();
    means.retain(|package| lack.packages.contains(package));
    step = step.run_all((!means.is_empty()).then_some(SupplyAction::Install(means)));
    let (source, binaries) = (source.clone(), lack.binaries.clone());
    let step = step.run(SupplyAction::Fetch { source, binaries, with_images: lack.needs_images });
    Some(step.run_all((!lack.binaries.is_empty()).then(|| keeping(lack))))
}

impl Step {
    /// It leaves the host working as it did.
    pub fn only_fetches(&self) -> bool {
        self.run.iter().any(|action| matches!(action, Action::Supply(SupplyAction::Fetch { .. })))
    }
}
