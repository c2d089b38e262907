//! From the files of a running cluster to a spec, a key store and a lock that describe the same cluster.
//!
//! Nothing here knows which flags `render` writes. A spec of the bare facts is rendered and read back
//! through lint's readers, and whatever the old programs are told beyond that becomes `args` and `config`.

mod draft;
mod encryption;
mod entries;
mod etcd;
mod files;
mod keys;
mod leftovers;
mod network;
mod nodes;
mod oidc;
mod settings;
mod starters;
mod surroundings;
mod survey;
mod tables;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use draft::Draft;
pub use files::SourceFile;
use serde::{Deserialize, Serialize};
use survey::{Survey, text};
use time::OffsetDateTime;

use crate::base::secrets::mask_prose;
use crate::base::{FileSet, Refusal, Severity, refuse};
use crate::cluster::keys::Store;
use crate::cluster::lock::{self, Liveness, Lock, LockedCluster, OldCluster, StoreRecord};
use crate::cluster::pki::{self, KeyMaker};
use crate::cluster::plan::{self, Printed};
use crate::cluster::render::{self, Inputs, Rendered};
use crate::cluster::spec::{Cluster, Install};
use crate::lint;
use crate::lint::model::Origin;
use crate::release::{Etcd, Kubernetes, Program};

pub const SPEC_FILE: &str = "spec.toml";
/// The controller manager's own default.
const DEFAULT_NAME: &str = "kubernetes";

pub struct Options {
    pub name: Option<String>,
    pub install: Install,
    /// Used where the files state no version.
    pub kubernetes: Option<Kubernetes>,
    pub etcd: Option<Etcd>,
    pub now: OffsetDateTime,
}

pub struct Imported {
    pub spec: String,
    /// The files that the spec names, by path relative to it.
    pub sources: BTreeMap<String, SourceFile>,
    pub store: Store,
    pub lock: Lock,
    pub summary: ImportSummary,
}

/// What the user must know and do. This is also the public JSON form.
#[derive(Serialize, Deserialize)]
pub struct ImportSummary {
    pub version: u32,
    pub cluster: String,
    pub hosts: usize,
    pub not_carried_over: Vec<Difference>,
    pub steps: Vec<Printed>,
}

/// One way in which the spec's cluster differs from the old files.
#[derive(Serialize, Deserialize)]
pub struct Difference {
    pub message: String,
    /// Empty if it is about the whole cluster.
    pub hosts: BTreeSet<String>,
}

/// For what the later stages of the pipeline refuse.
fn unimportable(error: impl ToString) -> Refusal {
    Refusal::new(error, "mend this in the tree's copy of the files, and import again")
}

/// Differences by message, so that one which a whole pool shares is told once.
#[derive(Default)]
struct Notes(RefCell<BTreeMap<String, BTreeSet<String>>>);

impl Notes {
    /// Without a host, it is about the whole cluster.
    fn add(&self, host: Option<&str>, message: impl Into<String>) {
        self.0.borrow_mut().entry(message.into()).or_default().extend(host.map(str::to_owned));
    }
}

pub fn import(files: &FileSet, options: &Options) -> Result<Imported, Refusal> {
    let reading = lint::Options { kubernetes: options.kubernetes, etcd: options.etcd, ..Default::default() };
    let model = lint::model(files, &reading);
    let notes = Notes::default();
    let survey = Survey::new(files, &model, options.install, &notes)?;
    check_installer(&survey)?;

    let mut draft = Draft::new(name(&survey, options), &survey);
    let ranges = network::ranges(&survey, &mut draft)?;
    let addresses = nodes::describe(&survey, &ranges, &mut draft)?;
    network::endpoint(&survey, &addresses, &mut draft);
    nodes::addons(&survey, &mut draft);
    etcd::describe(&survey, &mut draft)?;
    oidc::describe(&survey, &mut draft)?;
    keys::describe(&survey, &mut draft);

    let bare = draft.cluster(Install::Systemd)?;
    if bare.has_dns && bare.network.has_dns_service_of_its_own() {
        draft.set("dns", &["enabled"], false);
        survey.note(
            "Pods ask a DNS service that is not kubeadm's, which is left as it is: `dns.enabled = false`.",
        );
    }
    let mut store = keys::store(&survey, KeyMaker { cluster: &bare, now: options.now, pems: &reading.pems })?;
    let (_, baseline) = rendered(&bare, &store)?;
    network::extra_names(&survey, &bare, &mut draft);
    settings::carry(&survey, &baseline, &mut draft);
    surroundings::describe(&survey, &bare, &mut draft);

    let cluster = draft.cluster(options.install)?;
    let first = locked(&cluster, &store)?.first_control_plane;
    let key_maker = KeyMaker { cluster: &cluster, now: options.now, pems: &reading.pems };
    key_maker.update_leaves(&mut store, &pki::requests(&cluster, &first), None).map_err(unimportable)?;
    let (locked, rendered) = rendered(&cluster, &store)?;
    let record = StoreRecord { digest: lock::digest(&store.to_text()), recipients: BTreeSet::new() };
    let mut lock = Lock::new(SPEC_FILE, locked, &store, record);
    note_errors(&survey, &rendered);
    leftovers::name(&survey, &rendered, &store);

    let old = starters::old_cluster(&survey, &cluster, &store, &rendered);
    let old = OldCluster { pod_range_is_a_guess: ranges.pods_are_a_guess, ..old };
    let steps = plan::printed(&plan::swap(&cluster, &lock, &rendered, &old, false));
    lock.cluster.pending_swap = Some(old);
    let differences = notes.0.take().into_iter();
    let summary = ImportSummary {
        version: 1,
        cluster: cluster.name.clone(),
        hosts: cluster.hosts.len(),
        not_carried_over: differences.map(|(message, hosts)| Difference { message, hosts }).collect(),
        steps,
    };
    Ok(Imported { spec: draft.text(options.install), sources: draft.sources, store, lock, summary })
}

fn name(survey: &Survey<'_>, options: &Options) -> String {
    let old = survey.first(Program::ControllerManager, "cluster-name").unwrap_or(DEFAULT_NAME);
    let name = options.name.clone().unwrap_or_else(|| old.to_owned());
    let has_cloud = |(_, process)| text(process, "cloud-provider").is_some();
    if name != old && survey.running(Program::ControllerManager).any(has_cloud) {
        survey.note(format!(
            "The controller manager's --cluster-name changes from {old} to {name}. A cloud provider may name its \
             routes and load balancers after it."
        ));
    }
    name
}

fn check_installer(survey: &Survey<'_>) -> Result<(), Refusal> {
    let is_foreign = |origin| !matches!(origin, Origin::Pod | Origin::Kubeadm);
    match survey.running(Program::Apiserver).find(|(_, process)| is_foreign(process.origin)) {
        Some((machine, _)) if survey.install == Install::Kubeadm => refuse(
            format!("the apiserver on {} is no static pod, so kubeadm cannot take it over", machine.name),
            "import without `--install kubeadm`",
        ),
        _ => Ok(()),
    }
}

fn locked(cluster: &Cluster, store: &Store) -> Result<LockedCluster, Refusal> {
    Ok(LockedCluster::next(None, cluster, &store.id, &Liveness::Unstated)?.0)
}

fn rendered(cluster: &Cluster, store: &Store) -> Result<(LockedCluster, Rendered), Refusal> {
    let locked = locked(cluster, store)?;
    let rendered = render::files(Inputs { cluster, locked: &locked, store }).map_err(unimportable)?;
    Ok((locked, rendered))
}

/// A setting that was carried over faithfully may be one that `render` does not accept.
fn note_errors(survey: &Survey<'_>, rendered: &Rendered) {
    let mut rules = BTreeSet::new();
    for finding in lint::check(&rendered.file_set("rendered"), &survey.lint_options()).findings {
        if finding.severity == Severity::Error && rules.insert(finding.rule.name) {
            let (rule, message) = (finding.rule.name, mask_prose(&finding.message));
            survey.note(format!("`render` will refuse the spec until you mend this ({rule}): {message}"));
        }
    }
}
