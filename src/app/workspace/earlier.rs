//! An earlier render as anybody can see it: on disk, or in a git commit.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::anyhow;

use super::commit::Commit;
use super::output::OutputFolder;
use super::{Project, disk};
use crate::cluster::lock::Lock;
use crate::cluster::render::manifest::{self, Manifest};
use crate::cluster::spec::MAX_BYTES;

#[derive(Clone)]
pub struct EarlierRender {
    /// Where its files are, for messages.
    pub place: String,
    pub lock: Option<Lock>,
    pub manifest: Option<Manifest>,
    files: Files,
}

#[derive(Clone)]
enum Files {
    Folder(PathBuf),
    Committed(Arc<HashMap<String, Vec<u8>>>),
}

impl EarlierRender {
    pub(super) fn on_disk(project: &Project, folder: &OutputFolder, lock: Option<Lock>) -> Self {
        let (place, files) = (project.out.display().to_string(), Files::Folder(project.out.clone()));
        Self { place, lock, manifest: folder.manifest(), files }
    }

    pub fn at_revision(project: &Project, revision: &str) -> anyhow::Result<Self> {
        let id = project.read_lock()?.map(|lock| lock.cluster.id);
        Self::in_commit(project, &Commit::named(project.folder(), revision)?, id.as_deref())
    }

    /// By its store's `id`, a cluster is found in a folder from which it has moved since.
    pub(super) fn in_commit(project: &Project, commit: &Commit, id: Option<&str>) -> anyhow::Result<Self> {
        let (mut lock_path, mut out) = (project.lock_path(), project.out.clone());
        let mut lock = commit.file(&lock_path)?;
        let name = format!("{}.lock", project.cluster.name);
        if let Some(folder) = id.filter(|_| lock.is_none()).and_then(|id| commit.folder_of(&name, id)) {
            (lock_path, out) = (folder.join(name), folder.join("rendered").join(&project.cluster.name));
            lock = commit.file(&lock_path)?;
        }
        let lock = lock.map(|bytes| Lock::parse(&String::from_utf8_lossy(&bytes))).transpose();
        let lock =
            lock.map_err(|error| anyhow!("the lock {} at {} {error}", lock_path.display(), commit.name))?;

        let files = commit.files(&out)?;
        let place = format!("{} at {}", project.out.display(), commit.name);
        let text = files.get(manifest::PATH).map(|bytes| String::from_utf8_lossy(bytes));
        if let Some(format) = text.as_deref().and_then(manifest::newer_format) {
            anyhow::bail!("{place} has format {format}, from a newer clustergen; upgrade clustergen");
        }
        let manifest =
            text.map(|text| Manifest::parse(&text).with_node_objects(|path| files.get(path).cloned()));
        Ok(Self { place, lock, manifest, files: Files::Committed(Arc::new(files)) })
    }

    /// By its path in the output folder.
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        match &self.files {
            Files::Folder(root) => disk::read(&root.join(path), MAX_BYTES as u64).ok(),
            Files::Committed(files) => files.get(path).cloned(),
        }
    }

    pub fn text(&self, path: &str) -> String {
        self.read(path).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default()
    }
}
