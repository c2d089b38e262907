//! The key stores of two branches that git is merging.

use std::path::PathBuf;

use super::open::{in_place, recover};
use super::{History, Identity, LockAndStore, SEALED, StoreOrigin, Unopened, decode, parse, store_path};
use crate::app::workspace::Project;
use crate::app::workspace::commit::Commit;
use crate::base::Refusal;
use crate::cluster::keys::Store;
use crate::cluster::lock::{self, Lock};

/// What the user gives to open a key store.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub identity: Option<&'a str>,
    pub accept_store: bool,
}

pub struct Branch<'a> {
    pub lock: &'a Lock,
    pub commit: &'a Commit,
    /// Its store has changed since the branches parted.
    pub has_new_keys: bool,
}

struct Found {
    store: Store,
    text: Option<String>,
    is_in_place: bool,
}

impl LockAndStore {
    /// The store of the merged `lock`, to which `join` adds from the other branch's.
    pub fn of_branches(
        project: &Project,
        access: Access<'_>,
        lock: &Lock,
        branches: &[Branch<'_>],
        join: impl Fn(&mut Store, &Store),
    ) -> anyhow::Result<Self> {
        let identity = Identity::new(access.identity);
        let mut branches: Vec<&Branch<'_>> = branches.iter().collect();
        branches.sort_by_key(|branch| branch.lock.store != lock.store);
        let mut found = Vec::new();
        for branch in branches {
            match branch.find(project, &identity) {
                Ok(store) => found.push(store),
                Err(Unopened::Locked(error)) if branch.has_new_keys || found.is_empty() => return Err(error),
                Err(_) if access.accept_store || !(branch.has_new_keys || found.is_empty()) => {}
                Err(_) => return Err(branch.is_missing(project).into()),
            }
        }
        // With --accept-store, the other branch's store may have to stand in.
        let Some(mut store) = found.first().and_then(|first| lock.pick_keys(&first.store).ok()) else {
            let help = "get the store from whoever rendered last, on the branch that rotated a key";
            return Err(
                Refusal::new("no key store here has the CAs and keys of the merged lock", help).into()
            );
        };
        found.iter().skip(1).for_each(|other| join(&mut store, &other.store));
        let first = found.swap_remove(0);
        let is_same = first.store == store
            && first.text.as_deref().map(lock::digest).as_ref() == Some(&lock.store.digest);
        Ok(Self {
            lock: Some(lock.clone()),
            store: Some(store),
            store_text: first.text.filter(|_| is_same),
            origin: StoreOrigin::Merged {
                in_place: (is_same && first.is_in_place).then(|| lock.store.clone()),
            },
            was_interrupted: false,
            identity,
        })
    }
}

impl Branch<'_> {
    fn find(&self, project: &Project, identity: &Identity) -> Result<Found, Unopened> {
        let why = match in_place(self.lock, project, identity) {
            Ok(opened) => return Ok(Found { store: opened.store, text: opened.text, is_in_place: true }),
            Err(why) => anyhow::Error::from(why),
        };
        let path = store_path(self.lock, project);
        if let Some(bytes) =
            self.commit.file(&path).map_err(Unopened::Locked)?.filter(|_| path.ends_with(SEALED))
        {
            let shown = PathBuf::from(format!("{}:{}", self.commit.name, path.display()));
            let text = decode(&shown, bytes, identity)?;
            if lock::digest(&text) == self.lock.store.digest {
                return Ok(Found { store: parse(&shown, &text)?, text: Some(text), is_in_place: false });
            }
        }
        let opened = recover(self.lock, project, identity, why).map_err(Unopened::Unusable)?;
        Ok(Found { store: opened.store, text: opened.text, is_in_place: false })
    }

    fn is_missing(&self, project: &Project) -> Refusal {
        Refusal::new(
            format!("the key store of {} is not in this clone", self.commit.name),
            format!(
                "get it from whoever rendered that branch, and copy it to {}; or pass --accept-store, and what only \
                 it holds is issued afresh",
                History::of(project).folder().join("theirs.toml").display()
            ),
        )
    }
}
