//! Writes the lock and the key store. A store that is in the way is set aside first.

use std::path::Path;

use anyhow::Context;

use super::history::is_sealed;
use super::{GITIGNORE, History, LockAndStore, PENDING, PLAIN, SEALED, StoreOrigin, read, store_path};
use crate::app::workspace::disk::{self, PRIVATE_FILE, PRIVATE_FOLDER, PUBLIC_FILE};
use crate::app::workspace::{Project, git};
use crate::base::{Task, refuse};
use crate::cluster::keys::{Store, seal};
use crate::cluster::lock::{self, Lock};

const SCRATCH: &str = ".new";
const LOCK_SCRATCH_ENDING: &str = "lock.new";

/// A store in the history that a run has turned away from, by its digest if it can be read.
type SetAside = Option<String>;

fn way_back(store: &SetAside, project: &Project, history: &History) -> String {
    let Some((digest, copy)) = store.as_ref().and_then(|digest| Some((digest, history.copy_of(digest)?)))
    else {
        return format!("A key store that could not be read is set aside in {}.", history.folder().display());
    };
    let in_place = project.secrets_path().join(if is_sealed(&copy) { SEALED } else { PLAIN });
    let how = match history.lock_for(digest) {
        Some(kept) => {
            format!("copy {} over {} and render again", kept.display(), project.lock_path().display())
        }
        None => format!("copy it to {} and render with --accept-store", in_place.display()),
    };
    format!(
        "The key store of another render is set aside as {}. If the hosts run on that one, {how}, with the spec as it was then.",
        copy.display()
    )
}

impl LockAndStore {
    /// Writes only what differs, so that an encrypted store keeps its bytes. Returns what to tell the user.
    pub fn save(
        &self,
        project: &Project,
        history: &History,
        lock: &Lock,
        store_text: &str,
    ) -> anyhow::Result<Vec<String>> {
        let _task = Task::new("Saving the key store");
        let (folder, path) = (project.secrets_path(), store_path(lock, project));
        let is_plain = lock.store.recipients.is_empty();
        let mut left = Vec::from_iter(self.undone_render(project, history).map(Some));
        hide_folder(&folder)?;
        if let Some(lock) = self.lock.as_ref().filter(|_| self.was_interrupted) {
            // Until this is written, the pending lock is the only one that fits the store.
            write_lock(project, lock)?;
        }
        let is_saved = !self.was_interrupted
            && self.opened().is_some_and(|(opened, digest)| *opened == path && *digest == lock.store.digest)
            && self.lock.as_ref().is_some_and(|old| old.store == lock.store);
        if let StoreOrigin::Merged { in_place } = &self.origin {
            // What is in the way is one branch's store, or both between conflict markers: nothing to tell of.
            if in_place.as_ref() != Some(&lock.store) {
                self.replace_store(project, history, lock, store_text)?;
            }
            if is_plain && folder.join(SEALED).exists() {
                self.set_aside(&folder.join(SEALED), history)?;
                disk::remove(&folder.join(SEALED))?;
            }
        } else if !is_saved {
            left.extend(self.replace_store(project, history, lock, store_text)?);
        } else if is_plain {
            // A copy from a backup may have come with another mode.
            disk::make_private(&path)?;
        }
        history.add_pair(&path, lock)?;
        if self.lock.as_ref() != Some(lock) || matches!(self.origin, StoreOrigin::Merged { .. }) {
            write_lock(project, lock)?;
        }
        for leftover in [
            folder.join(PENDING),
            folder.join(SCRATCH),
            project.lock_path().with_extension(LOCK_SCRATCH_ENDING),
        ] {
            disk::remove(&leftover)?;
        }
        let mut notes = Vec::new();
        if !is_plain {
            left.extend(self.remove_plain_copy(project, history, lock)?);
            notes.extend(self.seal_history(&path, history, lock)?);
        }
        left.dedup();
        notes.extend(left.iter().map(|store| way_back(store, project, history)));
        Ok(notes)
    }

    /// For a render that leaves the store alone.
    pub fn save_lock(project: &Project, lock: &Lock) -> anyhow::Result<()> {
        let present = disk::read_if_present(&project.lock_path())?.and_then(|text| Lock::parse(&text).ok());
        if present.as_ref() == Some(lock) { Ok(()) } else { write_lock(project, lock) }
    }

    /// Keeps a copy of the store as it is, for a command that saves none.
    pub fn keep(&self, history: &History) -> anyhow::Result<()> {
        let pair =
            self.opened().zip(self.lock.as_ref()).filter(|((_, digest), lock)| **digest == lock.store.digest);
        pair.map_or(Ok(()), |((path, _), lock)| history.add_pair(path, lock))
    }

    /// The last render's digest, if git has taken its lock away and no commit could bring it back.
    fn undone_render(&self, project: &Project, history: &History) -> Option<String> {
        let opened =
            self.opened().map(|(_, digest)| digest).or(self.lock.as_ref().map(|lock| &lock.store.digest));
        let last = history.last_digest().filter(|last| Some(last) != opened && !self.was_interrupted)?;
        (!git::was_committed(&project.lock_path(), &last)).then_some(last)
    }

    /// Returns the store that was in the way, if one was.
    fn replace_store(
        &self,
        project: &Project,
        history: &History,
        lock: &Lock,
        store_text: &str,
    ) -> anyhow::Result<Option<SetAside>> {
        let (folder, path) = (project.secrets_path(), store_path(lock, project));
        if path.is_symlink() {
            return refuse(
                format!(
                    "the key store {} is a symlink, and saving it would leave its target out of date",
                    path.display()
                ),
                format!("put the file itself there, or make {} the symlink", folder.display()),
            );
        }
        let sealed =
            (!lock.store.recipients.is_empty()).then(|| seal::seal(store_text, &lock.store.recipients));
        let sealed = sealed.transpose().context("cannot encrypt the key store to `pki.recipients`")?;
        let locks_the_user_out = || {
            let identity = self.identity.text().and_then(Result::ok);
            sealed
                .as_ref()
                .zip(identity)
                .is_some_and(|(sealed, identity)| seal::unseal(sealed, identity).is_err())
        };
        // The store that was opened lives on in the new one, but git can bring its lock back.
        let opened = self.opened();
        if let Some((opened, digest)) =
            opened.filter(|_| history.is_out_of_gits_reach() || locks_the_user_out())
        {
            match self
                .lock
                .as_ref()
                .filter(|old| old.store.digest == *digest && history.is_out_of_gits_reach())
            {
                Some(old) => history.add_pair(opened, old)?,
                None => history.add_store(opened, Some(digest))?,
            }
        }
        let is_in_the_way = path.exists() && opened.is_none_or(|(opened, _)| *opened != path);
        let in_the_way = is_in_the_way.then(|| self.set_aside(&path, history)).transpose()?;

        let write = |path: &Path, bytes: &[u8]| {
            disk::replace_durably(path, &folder.join(SCRATCH), bytes, PRIVATE_FILE)
        };
        write(&folder.join(PENDING), lock.to_text().as_bytes())?;
        write(&path, sealed.as_deref().unwrap_or(store_text.as_bytes()))?;
        if let Some((other_form, _)) = opened.filter(|(opened, _)| **opened != path) {
            disk::remove(other_form)?;
        }
        Ok(in_the_way)
    }

    /// Copies a store that this run did not start from.
    fn set_aside(&self, path: &Path, history: &History) -> anyhow::Result<SetAside> {
        let digest = read(path, &self.identity).ok().map(|text| lock::digest(&text));
        history.add_store(path, digest.as_deref())?;
        Ok(digest)
    }

    /// Leaves no plain store beside an encrypted one. One that holds some other cluster's keys is not ours to move.
    fn remove_plain_copy(
        &self,
        project: &Project,
        history: &History,
        lock: &Lock,
    ) -> anyhow::Result<Option<SetAside>> {
        let path = project.secrets_path().join(PLAIN);
        let is_ours = |text: &String| Store::parse(text).is_ok_and(|store| store.id == lock.cluster.id);
        let Some(text) = disk::read_if_present(&path)?.filter(is_ours) else { return Ok(None) };
        let differs = lock::digest(&text) != lock.store.digest;
        let set_aside = differs.then(|| self.set_aside(&path, history)).transpose()?;
        disk::remove(&path)?;
        Ok(set_aside)
    }

    /// Encrypts the plain copies too, once the user has shown that they can open what is encrypted.
    fn seal_history(&self, sealed: &Path, history: &History, lock: &Lock) -> anyhow::Result<Option<String>> {
        if history.plain_stores(lock).next().is_none() {
            return Ok(None);
        }
        if read(sealed, &self.identity).is_ok() {
            return history.seal(lock).map(|()| None);
        }
        Ok(Some(format!(
            "Plain copies of the key store stay in {} until a render is given an identity that opens the encrypted one.",
            history.folder().display()
        )))
    }
}

/// Makes the store's folder and its ignore file. Lines that the user added to that stay.
fn hide_folder(folder: &Path) -> anyhow::Result<()> {
    disk::make_folder(folder, PRIVATE_FOLDER)?;
    let path = folder.join(".gitignore");
    let present = disk::read_if_present(&path)?.unwrap_or_default();
    if present.lines().any(|line| line == "*") {
        return Ok(());
    }
    let text = GITIGNORE.to_owned() + &present;
    disk::replace_durably(&path, &folder.join(SCRATCH), text.as_bytes(), PUBLIC_FILE)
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
