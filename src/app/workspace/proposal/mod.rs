//! The render pipeline: everything is worked out in memory first, so that `diff` and `render` cannot disagree.

mod advice;
mod existing_cluster;
mod unfinished;
mod write;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use unfinished::Unfinished;

use super::output::OutputFolder;
use super::{LockAndStore, Project};
use crate::base::prose::count;
use crate::base::x509::{Pem, Pems};
use crate::base::{FileSet, Finding, Severity, refuse};
use crate::cluster::export::Saved;
use crate::cluster::keys::{Secret, Stage, Store};
use crate::cluster::live::Wanted;
use crate::cluster::lock::{self, Liveness, Lock, LockedCluster, StoreRecord};
use crate::cluster::pki::{self, KeyMaker, Leaf, Renewal};
use crate::cluster::plan::{self, FileChange, Printed};
use crate::cluster::render::manifest::{FileRecord, Manifest};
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

pub struct Proposal<'a> {
    project: &'a Project,
    stored: LockAndStore,
    folder: OutputFolder,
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
    pub fn new(
        project: &'a Project,
        mut stored: LockAndStore,
        request: &RenderRequest,
    ) -> anyhow::Result<Self> {
        let (cluster, folder) = (&project.cluster, OutputFolder::open(&project.out)?);
        let old = folder.manifest();
        existing_cluster::check(project, &stored, &folder, old.as_ref(), &request.liveness)?;
        let interrupted = (folder.unfinished().zip(stored.lock.as_ref()))
            .and_then(|(text, lock)| Unfinished::find(&text, lock));

        let pems = Pems::default();
        let key_maker = KeyMaker { cluster, now: request.now, pems: &pems };
        let mut store = stored.store.clone().map_or_else(|| key_maker.new_store(), Ok)?;
        let earlier_secrets = store.shared_secrets().map(str::to_owned).collect();
        let etcd_has_expired = etcd_has_expired(project, &store, request.now);
        let previous = stored.lock.as_ref().map(|lock| &lock.cluster);
        let (locked, members) = LockedCluster::next(previous, cluster, &store.id, &request.liveness)?;
        let mut notes = Vec::from_iter(stored.recovery_note(project));
        let keys = match interrupted.as_ref().zip(stored.lock.as_ref()) {
            Some((run, lock)) => run.permit(&request.keys, lock)?,
            None => &request.keys,
        };
        update_keys(key_maker, &mut store, &locked, keys, &mut notes)?;

        let inputs = Inputs { cluster, locked: &locked, store: &store };
        let is_kept = stored.store.take().is_some_and(|old| old == store);
        let old_digest = stored.lock.as_ref().map(|lock| lock.store.digest.clone());
        let kept = stored.store_text.take().zip(old_digest).filter(|_| is_kept);
        let written_anew = || {
            let text = store.to_text();
            let digest = lock::digest(&text);
            (text, digest)
        };
        let ((store_text, digest), rendered) =
            rayon::join(|| kept.unwrap_or_else(written_anew), || render::files(inputs));
        let mut rendered = rendered?;
        let mut files = rendered.file_set(&project.out.to_string_lossy());
        render::pool::add_machines(&mut files, inputs, &project.out.to_string_lossy());
        let describe = || {
            let first_steps = plan::install(cluster, &locked, &rendered);
            super::readme::add_to(&mut rendered, inputs, &first_steps, &pems);
            let record = |_: &str, output: &render::Output| {
                FileRecord::new(&output.bytes, output.private, &store.salt)
            };
            let manifest = Manifest::new(&cluster.name, &digest, &rendered, record);
            (first_steps, manifest.to_text(), manifest)
        };
        let (findings, (first_steps, manifest_text, manifest)) =
            rayon::join(|| problems(&files, inputs, &pems), describe);
        let record = StoreRecord { digest, recipients: cluster.pki.recipients.clone() };
        let mut lock = Lock::new(&project.spec_name, locked, &store, record);
        lock.revision = super::revision::of((&lock, &manifest), (stored.lock.as_ref(), old.as_ref()));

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
        proposal.plan_rollout(old, &members, &request.liveness, etcd_has_expired);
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

    /// One changed file, as a unified diff against the disk.
    pub fn diff(&self, change: &FileChange) -> String {
        let old = (!change.private).then(|| self.folder.read(&change.path)).flatten().unwrap_or_default();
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

fn update_keys(
    key_maker: KeyMaker<'_>,
    store: &mut Store,
    locked: &LockedCluster,
    work: &KeyWork,
    notes: &mut Vec<String>,
) -> anyhow::Result<()> {
    if let KeyWork::Rotate(secret, to) = work
        && let stage @ (Stage::DropOld | Stage::NotStarted) = key_maker.rotate(store, *secret, *to)?
    {
        notes.push(format!("The {secret} rotation has reached `{stage}`, and none is under way now."));
    }
    let renewal = if let KeyWork::Renew(renewal) = work { Some(renewal) } else { None };
    let issued = key_maker.update_leaves(
        store,
        &pki::requests(key_maker.cluster, &locked.first_control_plane),
        renewal,
    )?;
    if renewal.is_some() {
        notes.push(format!("Renewed {}.", count(issued, "certificate")));
    }
    notes.extend(key_maker.warnings(store));
    Ok(())
}

fn etcd_has_expired(project: &Project, store: &Store, now: OffsetDateTime) -> bool {
    let peers =
        project.cluster.hosts_with(Role::Etcd).filter_map(|host| store.leaves.get(&Leaf::ETCD_PEER.id(host)));
    peers
        .map(|issued| Pem::parse(issued.cert.as_bytes()))
        .any(|pem| pem.certificates().take(1).any(|peer| peer.not_after < now))
}
