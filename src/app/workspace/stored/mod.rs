//! The lock and the key store on disk. They change together or not at all: the new lock waits in
//! `pending.lock` while the store is replaced, and whichever of the two locks fits the store is the lock.

mod branches;
mod history;
mod identity;
mod open;
mod rebuild;
mod save;

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
pub use branches::{Access, Branch};
pub use history::History;
use identity::Identity;

use super::{Project, disk};
use crate::base::Refusal;
use crate::cluster::keys::seal::{self, UnsealError};
use crate::cluster::keys::{Store, StoreError};
use crate::cluster::lock::{Lock, StoreRecord};

const PLAIN: &str = "store.toml";
const SEALED: &str = "store.toml.age";
const PENDING: &str = "pending.lock";
pub const GITIGNORE: &str = "# Written by clustergen. Only the encrypted key store may be committed.\n*\n!.gitignore\n!store.toml.age\n";

#[derive(Default)]
pub struct LockAndStore {
    pub lock: Option<Lock>,
    pub store: Option<Store>,
    /// The store as text, if it is exactly the one that the lock records.
    pub store_text: Option<String>,
    origin: StoreOrigin,
    /// The last run stopped between writing the store and the lock.
    was_interrupted: bool,
    identity: Identity,
}

/// Where the store came from.
#[derive(Default)]
enum StoreOrigin {
    #[default]
    Nowhere,
    /// Its own file, whose plain text has this digest.
    InPlace { path: PathBuf, digest: String },
    /// Another file, or a part of one: git has moved the lock, or removed the store.
    Recovered(PathBuf),
    /// The stores of two branches. The file in its place may be the one of this record.
    Merged { in_place: Option<StoreRecord> },
    /// The lock has one, and this run does without it.
    Unopened,
}

impl LockAndStore {
    pub fn without_store(lock: Lock) -> Self {
        Self { lock: Some(lock), origin: StoreOrigin::Unopened, ..Self::default() }
    }

    pub fn lacks_store(&self) -> bool {
        matches!(self.origin, StoreOrigin::Unopened)
    }

    /// Whether the user seems to have the cluster's keys, or it has none yet.
    pub fn is_at_hand(project: &Project, identity: Option<&str>) -> anyhow::Result<bool> {
        Ok(project.read_lock()?.is_none_or(|lock| match lock.store.recipients.is_empty() {
            true => {
                store_path(&lock, project).exists()
                    || !History::of(project).stores(&lock.store.digest).is_empty()
            }
            false => identity.is_some_and(|given| !given.is_empty()),
        }))
    }

    /// What to tell the user, if the store in place was not the lock's.
    pub fn recovery_note(&self, project: &Project) -> Option<String> {
        let StoreOrigin::Recovered(from) = &self.origin else { return None };
        let lock = project.lock_path();
        Some(format!(
            "The key store is not in the state that {} records, so that state is taken from {}.",
            lock.display(),
            from.display()
        ))
    }

    /// A lock in the history for the store that is here, or else for the one that was last saved here.
    pub fn kept_lock(&self, history: &History) -> Option<PathBuf> {
        history.lock_for(&self.opened().map(|(_, digest)| digest.clone()).or_else(|| history.last_digest())?)
    }

    /// The store's own file and its digest, if it came from there.
    fn opened(&self) -> Option<(&PathBuf, &String)> {
        if let StoreOrigin::InPlace { path, digest } = &self.origin { Some((path, digest)) } else { None }
    }
}

fn store_path(lock: &Lock, project: &Project) -> PathBuf {
    project.secrets_path().join(if lock.store.recipients.is_empty() { PLAIN } else { SEALED })
}

/// Why a file gave no store.
enum Unopened {
    /// It may well be the right one, so no other copy may stand in.
    Locked(anyhow::Error),
    Unusable(anyhow::Error),
}

impl From<Unopened> for anyhow::Error {
    fn from((Unopened::Locked(error) | Unopened::Unusable(error)): Unopened) -> Self {
        error
    }
}

fn parse(path: &Path, text: &str) -> Result<Store, Unopened> {
    Store::parse(text).map_err(|error| {
        let kind = if matches!(error, StoreError::Damaged) { Unopened::Unusable } else { Unopened::Locked };
        kind(anyhow!("the key store {} {error}", path.display()))
    })
}

/// A store's plain text.
fn read(path: &Path, identity: &Identity) -> Result<String, Unopened> {
    let shown = path.display();
    let bytes =
        disk::read(path, disk::MAX_BYTES).with_context(|| format!("cannot read the key store {shown}"));
    decode(path, bytes.map_err(Unopened::Locked)?, identity)
}

fn decode(path: &Path, bytes: Vec<u8>, identity: &Identity) -> Result<String, Unopened> {
    let shown = path.display();
    let text = String::from_utf8(bytes)
        .map_err(|_| Unopened::Unusable(anyhow!("the key store {shown} {}", StoreError::Damaged)))?;
    if !history::is_sealed(path) {
        return Ok(text);
    }
    if text.contains("<<<<<<<") {
        return Err(Unopened::Unusable(anyhow!(
            "the key store {shown} has merge-conflict markers; settle the spec, then run `clustergen render --merge`"
        )));
    }
    let none = Refusal::new(
        format!("the key store {shown} is encrypted"),
        "pass --identity FILE, or set CLUSTERGEN_IDENTITY; `render --no-keys` makes a change that needs no new key",
    );
    let identity =
        identity.text().unwrap_or(Err(&none)).map_err(|why| Unopened::Locked(why.clone().into()))?;
    seal::unseal(text.as_bytes(), identity).map_err(|error| {
        let kind = if matches!(error, UnsealError::Damaged) { Unopened::Unusable } else { Unopened::Locked };
        kind(anyhow!("cannot open the key store {shown}: {error}"))
    })
}
