//! The render pipeline: everything is worked out in memory first, so that `diff` and `render` cannot disagree.

mod advice;
mod basis;
mod existing_cluster;
mod keys;
mod merge;
mod since;
mod unfinished;
mod write;

pub use basis::Basis;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use unfinished::Unfinished;

use super::draft::{Draft, Past};
use super::output::OutputFolder;
use super::{EarlierRender, LockAndStore, Project, keyless};
use crate::base::x509::{Pem, Pems};
use crate::base::{FileSet, Finding, Severity, refuse};
use crate::cluster::export::Saved;
use crate::cluster::keys::{Secret, Stage, Store};
use crate::cluster::live::Wanted;
use crate::cluster::lock::{self, Liveness, Lock, LockedCluster, StoreRecord};
use crate::cluster::pki::{KeyMaker, Leaf, Renewal};
use crate::cluster::plan::{self, FileChange, Printed};
use crate::cluster::render::manifest::Manifest;
use crate::cluster::render::{self, Inputs, Rendered};
use crate::cluster::spec::Role;
use crate::lint;

pub struct RenderRequest {
    pub liveness: Liveness,
    pub keys: KeyWork,
    pub now: OffsetDateTime,
}

/// What to do to the keys beyond what the spec requires.
pub enum KeyWork {
    None,
    Renew(Renewal),
    Rotate(Secret, Option<Stage>),
}

/// What a render changes, and how to roll that out. This is also the public JSON form.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ChangesAndSteps {
    pub version: u32,
    /// The steps are those of the first start.
    pub first_start: bool,
    pub changes: Vec<FileChange>,
    pub steps: Vec<Printed>,
    pub notes: Vec<String>,
}

impl ChangesAndSteps {
    /// There is no earlier render to compare with.
    pub fn is_all_new(&self) -> bool {
        self.first_start && self.changes.iter().all(|change| change.change == plan::Kind::Added)
    }
}

pub struct Proposal<'a> {
    project: &'a Project,
    stored: LockAndStore,
    folder: OutputFolder,
    /// What the changes and steps are told against.
    before: EarlierRender,
    lock: Lock,
    store: Store,
    store_text: String,
    /// The shared keys of the store that this one replaces.
    earlier_secrets: Vec<String>,
    rendered: Rendered,
    manifest: Manifest,
    manifest_text: String,
    /// What to leave on disk until the report is printed, if it has steps.
    unfinished_text: Option<String>,
    finishes_another_run: bool,
    pub report: ChangesAndSteps,
    /// Lint's errors and warnings about the new files, and the files that they point into.
    pub findings: Vec<Finding>,
    pub files: FileSet,
}

impl<'a> Proposal<'a> {
    pub fn new(project: &'a Project, basis: Basis, request: &RenderRequest) -> anyhow::Result<Self> {
        let (cluster, is_keyless) = (&project.cluster, basis.is_keyless());
        let Basis { mut stored, folder, last, since } = basis;
        if !is_keyless {
            existing_cluster::check(project, &stored, &folder, last.manifest.as_ref(), &request.liveness)?;
        }
        let interrupted = (folder.unfinished().zip(stored.lock.as_ref()).filter(|_| since.is_none()))
            .and_then(|(text, lock)| Unfinished::find(&text, lock));

        let pems = Pems::default();
        let key_maker = KeyMaker { cluster, now: request.now, pems: &pems };
        let previous = stored.lock.as_ref().map(|lock| &lock.cluster);
        let next = |id: &str| LockedCluster::next(previous, cluster, id, &request.liveness);
        let ((locked, members), mut store) = match stored.lock.as_ref().filter(|_| is_keyless) {
            Some(lock) => {
                let next = next(&lock.cluster.id)?;
                let store = keyless::public_store(key_maker, lock, &next.0, &last);
                (next, store)
            }
            None => {
                let store = stored.store.clone().map_or_else(|| key_maker.new_store(), Ok)?;
                (next(&store.id)?, store)
            }
        };
        let earlier_secrets = store.shared_secrets().map(str::to_owned).collect();
        let etcd_has_expired = etcd_has_expired(project, &store, request.now);
        let mut notes = Vec::from_iter(stored.recovery_note(project));
        let work = match interrupted.as_ref().zip(stored.lock.as_ref()) {
            Some((run, lock)) => run.permit(&request.keys, lock)?,
            None => &request.keys,
        };
        let kept = match is_keyless {
            true => Some(String::new()),
            false => keys::update(key_maker, (&mut store, &mut stored), (&locked, &last), work, &mut notes)?,
        };
        notes.extend(key_maker.warnings(&store));

        let inputs = Inputs { cluster, locked: &locked, store: &store };
        let kept = kept.zip(stored.lock.as_ref().map(|lock| lock.store.digest.clone()));
        let written_anew = || {
            let text = store.to_text();
            let digest = lock::digest(&text);
            (text, digest)
        };
        let ((store_text, digest), rendered) =
            rayon::join(|| kept.unwrap_or_else(written_anew), || render::files(inputs));
        let rendered = rendered?;
        let mut files = rendered.file_set(&project.out.to_string_lossy());
        render::pool::add_machines(&mut files, inputs, &project.out.to_string_lossy());
        if is_keyless {
            keyless::refuse_what_needs_keys(project, &last, inputs, &rendered)?;
            keyless::drop_private_files(&mut files, project, &rendered);
        }
        let record = StoreRecord { digest, recipients: cluster.pki.recipients.clone() };
        let past = Past { lock: stored.lock.as_ref(), manifest: last.manifest.as_ref(), is_keyless };
        let (findings, Draft { lock, rendered, manifest, manifest_text, first_steps }) = rayon::join(
            || problems(&files, inputs, &pems),
            || Draft::new(project, (inputs, record), rendered, &past, &pems),
        );

        let old = &since.as_ref().map_or(&last, |since| &since.render).manifest;
        let changes = plan::changes(old.as_ref().unwrap_or(&Manifest::default()), &manifest);
        let report = ChangesAndSteps {
            version: 1,
            first_start: true,
            changes,
            steps: plan::printed(&first_steps),
            notes,
        };
        let mut proposal = Self {
            project,
            stored,
            folder,
            before: last,
            lock,
            store,
            store_text,
            earlier_secrets,
            rendered,
            manifest,
            manifest_text,
            unfinished_text: None,
            finishes_another_run: interrupted.is_some(),
            report,
            findings,
            files,
        };
        match since {
            Some(since) => proposal.plan_since(since, request.now)?,
            None => {
                let old = proposal.before.manifest.take();
                proposal.plan_rollout(old, &members, &request.liveness, etcd_has_expired);
            }
        }
        proposal.add_notes();
        let Self { lock, manifest_text, report, .. } = &mut proposal;
        let run = Unfinished::new(request, lock, manifest_text, report, interrupted.as_ref());
        if !report.steps.is_empty() {
            proposal.unfinished_text = Some(run.to_text(interrupted.as_ref())?);
        }
        Ok(proposal)
    }

    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Error)
    }

    /// This render, if it is the one on disk. Any other may hold keys that the store lacks.
    pub fn saved(&self) -> anyhow::Result<Saved<'_>> {
        let is_current = self.stored.lock.as_ref() == Some(&self.lock)
            && self.folder.has_manifest(&self.manifest_text)
            && self.folder.private_files().stale.is_empty();
        if !is_current {
            return refuse(
                format!("{} is not up to date", self.project.out.display()),
                format!("run `{}` first", self.project.render_command()),
            );
        }
        let inputs =
            Inputs { cluster: &self.project.cluster, locked: &self.lock.cluster, store: &self.store };
        Ok(Saved { inputs, rendered: &self.rendered, manifest: &self.manifest })
    }

    /// Likewise, for the hosts.
    pub fn wanted(&self) -> anyhow::Result<Wanted<'_>> {
        let Saved { inputs, rendered, manifest } = self.saved()?;
        Ok(Wanted { cluster: inputs.cluster, lock: &self.lock, store: inputs.store, rendered, manifest })
    }

    /// One changed file, as a unified diff.
    pub fn diff(&self, change: &FileChange) -> String {
        let old = (!change.private).then(|| self.before.read(&change.path)).flatten().unwrap_or_default();
        plan::unified_diff(
            change,
            &old,
            self.rendered.files.get(&change.path).map_or(&[], |output| &output.bytes),
        )
    }
}

/// Lint's errors and warnings, without dates: one expired certificate must not block an emergency.
fn problems(files: &FileSet, inputs: Inputs<'_>, pems: &Pems) -> Vec<Finding> {
    let options = lint::Options {
        kubernetes: Some(inputs.cluster.kubernetes),
        etcd: Some(inputs.locked.etcd.version),
        is_fresh_render: true,
        pems: pems.clone(),
        ..lint::Options::default()
    };
    let mut findings = lint::check(files, &options).findings;
    // The spec's reader has warned of a version that the spec states.
    let is_repeat =
        |finding: &Finding| inputs.cluster.etcd_version.is_some() && finding.rule.name == "unsound-etcd";
    findings.retain(|finding| finding.severity > Severity::Note && !is_repeat(finding));
    findings
}

fn etcd_has_expired(project: &Project, store: &Store, now: OffsetDateTime) -> bool {
    let peers =
        project.cluster.hosts_with(Role::Etcd).filter_map(|host| store.leaves.get(&Leaf::ETCD_PEER.id(host)));
    peers
        .map(|issued| Pem::parse(issued.cert.as_bytes()))
        .any(|pem| pem.certificates().take(1).any(|peer| peer.not_after < now))
}
