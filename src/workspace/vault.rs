//! The lock and the key store on disk. They change together or not at all: the new lock waits in
//! `pending.lock` while the store is replaced, and whichever of the two locks fits the store is the lock.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};

use super::Project;
use super::disk::{self, PRIVATE_FILE, PRIVATE_FOLDER, PUBLIC_FILE};
use crate::lock::{self, Lock};
use crate::pki::{Store, seal};
use crate::progress::Task;

const PLAIN: &str = "store.toml";
const SEALED: &str = "store.toml.age";
const PENDING: &str = "pending.lock";
const SCRATCH: &str = ".new";
const LOCK_SCRATCH_ENDING: &str = "lock.new";
const GITIGNORE: &str = "# Written by clustergen. Only the encrypted key store may be committed.\n*\n!.gitignore\n!store.toml.age\n";
/// Room for thousands of keys.
const MAX_IDENTITY_BYTES: u64 = 1 << 20;
const SECRET_KEY_START: &str = "AGE-SECRET-KEY-";

#[derive(Default)]
pub struct Vault {
    pub lock: Option<Lock>,
    pub store: Option<Store>,
    /// The store as it was read, if a lock vouches for it.
    pub store_text: Option<String>,
    /// The last run stopped between writing the store and the lock.
    was_interrupted: bool,
}

impl Vault {
    /// `identity` is the path of an age identity file, or such a file's text.
    pub fn open(project: &Project, identity: Option<&str>) -> anyhow::Result<Self> {
        let (lock, folder) = (project.read_lock()?, project.secrets_path());
        let pending = disk::read_if_present(&folder.join(PENDING))?.and_then(|text| Lock::parse(&text).ok());
        let finished = pending.map(|pending| (store_of(&pending, project, identity), pending));
        match (finished, lock) {
            (Some((Ok(stored), pending)), _) => {
                Ok(Self { was_interrupted: true, ..Self::of(pending, stored) })
            }
            (_, Some(lock)) => store_of(&lock, project, identity).map(|stored| Self::of(lock, stored)),
            (_, None) => {
                let path =
                    [SEALED, PLAIN].map(|name| folder.join(name)).into_iter().find(|path| path.exists());
                let store = path.map(|path| parse(&path, &read(&path, identity)?)).transpose()?;
                Ok(Self { store, ..Self::default() })
            }
        }
    }

    fn of(lock: Lock, (store, text): (Store, String)) -> Self {
        Self { lock: Some(lock), store: Some(store), store_text: Some(text), was_interrupted: false }
    }

    /// Writes only what differs, so that an encrypted store keeps its bytes.
    pub fn save(&self, project: &Project, lock: &Lock, store_text: &str) -> anyhow::Result<()> {
        let _task = Task::new("Saving the key store");
        let folder = project.secrets_path();
        let write = |name: &str, bytes: &[u8], mode| {
            disk::replace_durably(&folder.join(name), &folder.join(SCRATCH), bytes, mode)
        };
        disk::make_folder(&folder, PRIVATE_FOLDER)?;
        if disk::read_if_present(&folder.join(".gitignore"))?.is_none() {
            write(".gitignore", GITIGNORE.as_bytes(), PUBLIC_FILE)?;
        }
        let (path, recipients) = (store_path(lock, project), &lock.store.recipients);
        if self.was_interrupted
            && let Some(lock) = &self.lock
        {
            // Until this is written, the pending lock is the only one that fits the store.
            write_lock(project, lock)?;
        }
        if self.was_interrupted || self.lock.as_ref().is_none_or(|old| old.store != lock.store) {
            if path.is_symlink() {
                bail!(
                    "the key store {} is a symlink, and saving it would leave its target out of date\n\
                     help: put the file itself there, or make {} the symlink",
                    path.display(),
                    folder.display(),
                );
            }
            write(PENDING, lock.to_text().as_bytes(), PRIVATE_FILE)?;
            if recipients.is_empty() {
                write(PLAIN, store_text.as_bytes(), PRIVATE_FILE)?;
                if self.lock.as_ref().is_some_and(|old| !old.store.recipients.is_empty()) {
                    disk::remove(&folder.join(SEALED))?;
                }
            } else {
                write(
                    SEALED,
                    &seal::seal(store_text, recipients)
                        .context("cannot encrypt the key store to `pki.recipients`")?,
                    PRIVATE_FILE,
                )?;
            }
        } else if recipients.is_empty() {
            // A copy from a backup may have come with another mode.
            disk::set_mode(&path, PRIVATE_FILE)
                .with_context(|| format!("cannot make {} private", path.display()))?;
        }
        if self.lock.as_ref() != Some(lock) {
            write_lock(project, lock)?;
        }
        for leftover in [
            folder.join(PENDING),
            folder.join(SCRATCH),
            project.lock_path().with_extension(LOCK_SCRATCH_ENDING),
        ] {
            disk::remove(&leftover)?;
        }
        if recipients.is_empty() { Ok(()) } else { remove_plain_copy(&folder, lock) }
    }
}

fn write_lock(project: &Project, lock: &Lock) -> anyhow::Result<()> {
    let path = project.lock_path();
    disk::replace_durably(
        &path,
        &path.with_extension(LOCK_SCRATCH_ENDING),
        lock.to_text().as_bytes(),
        PUBLIC_FILE,
    )
}

/// Leaves no plain copy beside an encrypted store. One that holds some other cluster's keys is not ours to remove.
fn remove_plain_copy(folder: &Path, lock: &Lock) -> anyhow::Result<()> {
    let plain = disk::read_if_present(&folder.join(PLAIN))?.and_then(|text| Store::parse(&text).ok());
    if plain.is_some_and(|store| store.id == lock.cluster.id) {
        disk::remove(&folder.join(PLAIN))
    } else {
        Ok(())
    }
}

fn store_path(lock: &Lock, project: &Project) -> PathBuf {
    project.secrets_path().join(if lock.store.recipients.is_empty() { PLAIN } else { SEALED })
}

fn store_of(lock: &Lock, project: &Project, identity: Option<&str>) -> anyhow::Result<(Store, String)> {
    let (path, lock_path) = (store_path(lock, project), project.lock_path());
    if !path.exists() {
        bail!(
            "{} is there, but its key store {} is not, and new keys would lock you out of the cluster\n\
             help: restore the store from its backup; `render --check` and `lint` work without it. \
             For a new cluster, delete the lock and {}",
            lock_path.display(),
            path.display(),
            project.out.display(),
        );
    }
    let text = read(&path, identity)?;
    let (store, digest) = rayon::join(|| parse(&path, &text), || lock::digest(&text));
    let store = store?;
    if digest != lock.store.digest {
        let how =
            if store.id == lock.cluster.id { "an older, newer or edited copy" } else { "another cluster's" };
        bail!(
            "the key store {} is not the one that {} records: it is {how}\n\
             help: get the store from whoever rendered last, or restore the lock and the store from the same moment",
            path.display(),
            lock_path.display(),
        );
    }
    Ok((store, text))
}

fn parse(path: &Path, text: &str) -> anyhow::Result<Store> {
    Store::parse(text).map_err(|error| anyhow!("the key store {} {error}", path.display()))
}

fn read(path: &Path, identity: Option<&str>) -> anyhow::Result<String> {
    let shown = path.display();
    let text = disk::read_text(path, disk::MAX_BYTES)
        .with_context(|| format!("cannot read the key store {shown}"))?;
    if !path.ends_with(SEALED) {
        return Ok(text);
    }
    if text.contains("<<<<<<<") {
        bail!(
            "the key store {shown} has merge-conflict markers; take the lock and the key store both from one branch, then render again"
        );
    }
    let identity = match identity.filter(|identity| !identity.is_empty()) {
        None => bail!(
            "the key store {shown} is encrypted\nhelp: pass --identity FILE, or set CLUSTERGEN_IDENTITY"
        ),
        Some(text) if text.to_uppercase().contains(SECRET_KEY_START) => text.to_owned(),
        // Not `disk::read`: a pipe from a password manager is welcome here.
        Some(file) => File::open(file)
            .and_then(|file| io::read_to_string(file.take(MAX_IDENTITY_BYTES)))
            .with_context(|| format!("cannot read the identity {file}"))?,
    };
    seal::unseal(text.as_bytes(), &identity)
        .map_err(|error| anyhow!("cannot open the key store {shown}: {error}"))
}
