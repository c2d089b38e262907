//! Finds the key store that the lock records, wherever git has left it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::anyhow;

use super::{
    History, Identity, LockAndStore, PENDING, PLAIN, SEALED, StoreOrigin, Unopened, history, parse, read,
    store_path,
};
use crate::app::workspace::output::OutputFolder;
use crate::app::workspace::{Project, disk};
use crate::base::{Refusal, prose, refuse};
use crate::cluster::keys::{Secret, Store};
use crate::cluster::lock::{self, Lock};
use crate::cluster::pki;

/// A store that a lock can work with.
pub(super) struct OpenedStore {
    pub store: Store,
    pub text: Option<String>,
    origin: StoreOrigin,
}

impl LockAndStore {
    /// `identity` is the path of an age identity file, or such a file's text. With `accept_store`, the store
    /// in place counts as it is, whatever the lock records.
    pub fn open(project: &Project, identity: Option<&str>, accept_store: bool) -> anyhow::Result<Self> {
        let (identity, folder) = (Identity::new(identity), project.secrets_path());
        let lock = project.read_lock()?;
        let pending = disk::read_if_present(&folder.join(PENDING))?.and_then(|text| Lock::parse(&text).ok());
        // One that is left over must not outrank a lock that git has brought for the same store.
        let pending = pending.filter(|pending| lock.as_ref().is_none_or(|lock| lock.store != pending.store));
        let finished = pending.and_then(|lock| Some((in_place(&lock, project, &identity).ok()?, lock)));
        let was_interrupted = finished.is_some();
        let (OpenedStore { store, text, origin }, lock) = match (finished, lock) {
            (Some(finished), _) => finished,
            (None, Some(lock)) if accept_store => (accepted(&lock, project, &identity)?, lock),
            (None, Some(lock)) => match in_place(&lock, project, &identity) {
                Err(Unopened::Unusable(why)) => (recover(&lock, project, &identity, why)?, lock),
                found => (found?, lock),
            },
            (None, None) => return Self::without_lock(project, identity),
        };
        Ok(Self { lock: Some(lock), store: Some(store), store_text: text, origin, was_interrupted, identity })
    }

    fn without_lock(project: &Project, identity: Identity) -> anyhow::Result<Self> {
        let Some(path) = both_forms(project).next() else { return Ok(Self { identity, ..Self::default() }) };
        let text = read(&path, &identity)?;
        let store = Some(parse(&path, &text)?);
        Ok(Self {
            store,
            origin: StoreOrigin::InPlace { path, digest: lock::digest(&text) },
            identity,
            ..Self::default()
        })
    }
}

fn both_forms(project: &Project) -> impl Iterator<Item = PathBuf> {
    [SEALED, PLAIN].map(|name| project.secrets_path().join(name)).into_iter().filter(|path| path.exists())
}

pub(super) fn in_place(lock: &Lock, project: &Project, identity: &Identity) -> Result<OpenedStore, Unopened> {
    let (path, lock_path) = (store_path(lock, project), project.lock_path());
    if !path.exists() {
        return Err(Unopened::Unusable(anyhow!(Refusal::new(
            format!(
                "{} is there, but its key store {} is not, and new keys would lock you out of the cluster",
                lock_path.display(),
                path.display()
            ),
            format!(
                "if a colleague has the store, use `render --no-keys`; `render --check`, `diff` and `lint` need none either. \
             If it was yours, restore the store from its backup. \
             If it is lost for good, `clustergen certs recover` rebuilds it from the hosts' files. \
             For a new cluster, delete the lock and {}",
                project.out.display()
            )
        ))));
    }
    let text = read(&path, identity)?;
    let (store, digest) = rayon::join(|| parse(&path, &text), || lock::digest(&text));
    let store = store?;
    if digest == lock.store.digest {
        return Ok(OpenedStore { store, text: Some(text), origin: StoreOrigin::InPlace { path, digest } });
    }
    let get_it =
        "get the store from whoever rendered last, or restore the lock and the store from the same moment";
    let copy = "an older, newer or edited copy";
    let (how, help) = match lock.pick_keys(&store) {
        _ if store.id != lock.cluster.id => ("another cluster's".to_owned(), get_it.to_owned()),
        Ok(_) => (
            format!("{copy}, with the same CAs"),
            format!("{get_it}. Failing that, pass --accept-store, and what it lacks is issued afresh"),
        ),
        Err(missing) => (
            format!("{copy}, without the lock's {} key", prose::list(missing.into_iter().map(Secret::name))),
            format!(
                "{get_it}: `git log --all -S {digest:.23} -- {}` finds this store's lock. If it never was \
                 committed, and the hosts run on this store's keys, pass --accept-store",
                lock_path.display(),
            ),
        ),
    };
    Err(Unopened::Unusable(anyhow!(Refusal::new(
        format!(
            "the key store {} is not the one that {} records: it is {how}",
            path.display(),
            lock_path.display()
        ),
        help
    ))))
}

/// The store in place, unless it is another cluster's or from before a rotation that the lock has switched to.
fn accepted(lock: &Lock, project: &Project, identity: &Identity) -> anyhow::Result<OpenedStore> {
    let own = store_path(lock, project);
    let Some(path) = [own].into_iter().filter(|own| own.exists()).chain(both_forms(project)).next() else {
        return Ok(in_place(lock, project, identity)?);
    };
    let text = read(&path, identity)?;
    let store = parse(&path, &text)?;
    let behind = lock.rotated_since(&store);
    if store.id != lock.cluster.id || !behind.is_empty() {
        let how = if store.id == lock.cluster.id {
            format!("older than the lock's {} key", prose::list(behind))
        } else {
            "another cluster's".into()
        };
        return refuse(
            format!("the key store {} is {how}", path.display()),
            "get the store from whoever rendered last",
        );
    }
    Ok(OpenedStore { store, text: None, origin: StoreOrigin::InPlace { path, digest: lock::digest(&text) } })
}

/// Looks through every copy for the lock's store, whole or as a part of a later one.
pub(super) fn recover(
    lock: &Lock,
    project: &Project,
    identity: &Identity,
    mut why: anyhow::Error,
) -> anyhow::Result<OpenedStore> {
    let history = History::of(project);
    let leaf_sets = leaf_sets(lock, project)?;
    for path in both_forms(project).chain(history.stores(&lock.store.digest)) {
        let opened = read(&path, identity).and_then(|text| Ok((parse(&path, &text)?, text)));
        let (store, text) = match opened {
            Ok(opened) => opened,
            Err(Unopened::Locked(error)) if history::is_copy_of(&path, &lock.store.digest) => {
                why = error;
                continue;
            }
            Err(_) => continue,
        };
        let found = |store, text| OpenedStore {
            store,
            text: Some(text),
            origin: StoreOrigin::Recovered(path.clone()),
        };
        if lock::digest(&text) == lock.store.digest {
            return Ok(found(store, text));
        }
        let Some(picked) = lock.pick_keys(&store).ok().filter(|_| store.id == lock.cluster.id) else {
            continue;
        };
        for ids in &leaf_sets {
            let mut earlier = picked.clone();
            earlier.leaves.retain(|id, _| ids.contains(id));
            let text = earlier.to_text();
            if lock::digest(&text) == lock.store.digest {
                return Ok(found(earlier, text));
            }
        }
    }
    Err(why)
}

/// Which certificates the lock's store may have held: those of the spec, or those of the output folder.
fn leaf_sets(lock: &Lock, project: &Project) -> anyhow::Result<[BTreeSet<String>; 2]> {
    let requests = pki::requests(&project.cluster, &lock.cluster.first_control_plane);
    let rendered = OutputFolder::open(&project.out)?.manifest().unwrap_or_default().files.into_keys();
    Ok([
        requests.into_iter().map(|request| request.id).collect(),
        rendered.filter_map(|path| path.strip_suffix(".crt").map(str::to_owned)).collect(),
    ])
}
