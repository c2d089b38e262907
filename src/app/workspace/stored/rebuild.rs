//! Rebuilds a lost key store, and brings the lock and the output folder's records in line with it.

use std::path::Path;

use anyhow::{Context, ensure};

use super::{History, Identity, LockAndStore, PLAIN, SEALED, StoreOrigin};
use crate::app::workspace::output::OutputFolder;
use crate::app::workspace::{Project, disk};
use crate::base::{FileSet, Task, refuse};
use crate::cluster::keys::{Authority, Store};
use crate::cluster::lock::{self, Liveness, Lock, LockedCluster, StoreRecord};
use crate::cluster::recover::{self, Recovered, Sources};
use crate::cluster::render::manifest::Manifest;
use crate::cluster::render::{self, Inputs};

/// No file that a spec gives a host is larger.
const LARGEST_FILE: u64 = 4 << 20;

pub struct Rebuilt {
    /// How many certificates the store holds with their keys.
    pub certificates: usize,
    pub losses: Vec<String>,
    pub notes: Vec<String>,
}

impl Project {
    /// `hosts` has a folder for each host. Run again, it adds to what it found before.
    pub fn rebuild_store(&self, hosts: &Path, identity: Option<&str>) -> anyhow::Result<Rebuilt> {
        let Some(old_lock) = self.read_lock()? else {
            return refuse(
                format!(
                    "there is no lock {}, and only that says which keys are the cluster's",
                    self.lock_path().display()
                ),
                "restore it from git; for a cluster that clustergen never rendered, use `clustergen import`",
            );
        };
        let stored = self.what_is_left(&old_lock, identity)?;
        let old_lock = stored.lock.as_ref().unwrap_or(&old_lock);
        ensure!(hosts.is_dir(), "{} is not a folder", hosts.display());
        let task = Task::new("Looking for the keys");
        let folder = OutputFolder::open(&self.out)?;
        let rendered = if self.out.is_dir() { files_in(&self.out)? } else { FileSet::default() };
        let cluster = &self.cluster;
        let sources = Sources { cluster, lock: old_lock, hosts: &files_in(hosts)?, rendered: &rendered };
        let recovered = sources.recover(stored.store.clone().map_or_else(Store::blank, Ok)?)?;
        let store = &recovered.store;
        drop(task);

        let text = store.to_text();
        let record = StoreRecord { digest: lock::digest(&text), recipients: cluster.pki.recipients.clone() };
        let mut lock = Lock::new(&old_lock.spec, old_lock.cluster.clone(), store, record);
        let old_manifest = folder.manifest();
        let manifest = next_manifest(&sources, &recovered, old_manifest.as_ref())?;
        // The digest changes with the salt, and `apply` refuses another digest under the hosts' number.
        lock.revision = old_lock.revision.clone();
        lock.private = old_lock.private.clone();
        if let Some(manifest) = &manifest
            && !lock.revision.is_unset()
            && old_manifest.is_some_and(|old| old.delivery_digest() == lock.revision.digest)
        {
            lock.revision = lock.revision.next(manifest.delivery_digest());
        }

        let notes = stored.save(self, &History::for_writing(self)?, &lock, &text)?;
        if let Some(mut manifest) = manifest {
            manifest.store = lock.store.digest;
            folder.replace_records(&manifest, &store.salt)?;
        }
        let certificates = store.leaves.values().filter(|issued| !issued.key.is_empty()).count();
        Ok(Rebuilt { certificates, losses: recover::losses(cluster, old_lock, store), notes })
    }

    /// Refuses to put a store that lacks keys in the place of one that may have them all.
    fn what_is_left(&self, lock: &Lock, identity: Option<&str>) -> anyhow::Result<LockAndStore> {
        let mut forms = [SEALED, PLAIN].map(|name| self.secrets_path().join(name)).into_iter();
        match (LockAndStore::open(self, identity, false), forms.find(|path| path.exists())) {
            (Ok(stored), _) => {
                let lacks_keys = |store: &Store| Authority::ALL.into_iter().any(|ca| store.is_lost(ca));
                if stored.store.as_ref().is_some_and(lacks_keys) {
                    return Ok(stored);
                }
                let place = match &stored.origin {
                    StoreOrigin::InPlace { path, .. } | StoreOrigin::Recovered(path) => path.clone(),
                    _ => self.secrets_path(),
                };
                refuse(
                    format!("the key store is not lost: {} has all its keys", place.display()),
                    format!("run `{}`", self.render_command()),
                )
            }
            (Err(why), Some(path)) => refuse(
                format!("there is a key store already, and it may hold keys that no host has: {why}"),
                format!("if {} is of no use to anybody, move it away and recover again", path.display()),
            ),
            (Err(_), None) => Ok(LockAndStore {
                lock: Some(lock.clone()),
                identity: Identity::new(identity),
                ..Default::default()
            }),
        }
    }
}

/// None if the old one is lost, and the spec is no longer the one that the lock records.
fn next_manifest(
    sources: &Sources<'_>,
    recovered: &Recovered,
    old: Option<&Manifest>,
) -> anyhow::Result<Option<Manifest>> {
    let (cluster, store, was) = (sources.cluster, &recovered.store, &sources.lock.cluster);
    let next =
        |liveness| LockedCluster::next(Some(was), cluster, &store.id, &liveness).map(|(locked, _)| locked);
    let render = |locked: &LockedCluster| render::files(Inputs { cluster, locked, store });
    Ok(match old {
        // This render only tells which service reads which file, so the spec may have changed in any way.
        Some(old) => Some(sources.resalted(old, recovered, &render(&next(Liveness::NotStarted)?)?)),
        None if next(Liveness::Unstated).is_ok_and(|locked| locked == *was) => {
            Some(sources.manifest_of_hosts(recovered, &render(was)?))
        }
        None => None,
    })
}

/// By their paths in `root`. Unlike lint's scan, it takes what git ignores and what is out of date.
fn files_in(root: &Path) -> anyhow::Result<FileSet> {
    let mut files = FileSet::default();
    for entry in ignore::WalkBuilder::new(root).standard_filters(false).build() {
        let entry = entry.with_context(|| format!("cannot read {}", root.display()))?;
        let is_wanted = entry.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE);
        let path = entry.path();
        if let Some(inner) = path.strip_prefix(root).ok().and_then(Path::to_str).filter(|_| is_wanted) {
            let bytes =
                disk::read(path, LARGEST_FILE).with_context(|| format!("cannot read {}", path.display()))?;
            files.insert(inner, bytes);
        }
    }
    Ok(files)
}
