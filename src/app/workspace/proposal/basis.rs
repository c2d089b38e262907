//! What a render starts from, and what its changes and steps are told against.

use crate::app::workspace::keyless::who_has_the_keys;
use crate::app::workspace::output::OutputFolder;
use crate::app::workspace::{EarlierRender, LockAndStore, Project};
use crate::base::{Refusal, refuse};
use crate::cluster::keys::Store;
use crate::cluster::lock::{Liveness, Lock};

pub struct Basis {
    /// Without keys, it has a lock and no store.
    pub(super) stored: LockAndStore,
    pub(super) folder: OutputFolder,
    /// The render that wrote that store's certificates.
    pub(super) last: EarlierRender,
    pub(super) since: Option<Since>,
}

/// A commit to tell the changes against, in place of the last render.
pub(super) struct Since {
    pub render: EarlierRender,
    /// What the user says of the way from there.
    pub liveness: Liveness,
    /// If git is merging a commit into it, that one's name.
    pub merged: Option<String>,
}

impl Basis {
    pub fn with_keys(project: &Project, stored: LockAndStore) -> anyhow::Result<Self> {
        let folder = OutputFolder::open(&project.out)?;
        let last = EarlierRender::on_disk(project, &folder, stored.lock.clone());
        Ok(Self { stored, folder, last, since: None })
    }

    pub fn without_keys(project: &Project) -> anyhow::Result<Self> {
        let Some(lock) = project.read_lock()? else {
            return refuse(
                format!(
                    "there is no lock {}, and a first render makes the CAs and every key",
                    project.lock_path().display()
                ),
                format!("have whoever is to hold the key store run `{}`", project.render_command()),
            );
        };
        let basis = Self::with_keys(project, LockAndStore::without_store(lock.clone()))?;
        check_belongs_to(project, &basis.last, &lock)?;
        Ok(basis)
    }

    pub fn since(self, render: EarlierRender, liveness: Liveness) -> Self {
        Self { since: Some(Since { render, liveness, merged: None }), ..self }
    }

    pub fn store(&self) -> Option<&Store> {
        self.stored.store.as_ref()
    }

    pub fn is_keyless(&self) -> bool {
        self.stored.lacks_store()
    }
}

/// Without the store, all that is known of its certificates is in the files that were rendered from it.
pub(super) fn check_belongs_to(project: &Project, last: &EarlierRender, lock: &Lock) -> Result<(), Refusal> {
    if last.manifest.as_ref().is_some_and(|old| !old.is_cut_short() && old.store == lock.store.digest) {
        return Ok(());
    }
    refuse(
        format!(
            "{} holds no render of the lock's key store, and without keys there is no other way to its certificates",
            last.place
        ),
        format!(
            "restore the rendered files from git, or have {} run `{}`",
            who_has_the_keys(project, lock),
            project.render_command()
        ),
    )
}
