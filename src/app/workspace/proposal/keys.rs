//! Brings the key store in line with the spec, and with what the user asks for.

use std::collections::HashSet;

use super::KeyWork;
use crate::app::workspace::{EarlierRender, LockAndStore};
use crate::base::prose::count;
use crate::cluster::keys::{Stage, Store};
use crate::cluster::lock::LockedCluster;
use crate::cluster::pki::{self, KeyMaker};

/// Updates `store`, which began as a copy of the one in `stored`. Returns that one's text, if it can stay as it is.
///
/// A render without keys may remove a host or a user, and cannot take their keys out of the store. Those stay until
/// the store changes for another reason, so that the next render with keys leaves the lock alone.
pub(super) fn update(
    key_maker: KeyMaker<'_>,
    (store, stored): (&mut Store, &mut LockAndStore),
    (locked, last): (&LockedCluster, &EarlierRender),
    work: &KeyWork,
    notes: &mut Vec<String>,
) -> anyhow::Result<Option<String>> {
    let requests = pki::requests(key_maker.cluster, &locked.first_control_plane);
    let (text, mut old) = (stored.store_text.take(), stored.store.take());
    if let Some((old, lock)) = old.as_mut().zip(stored.lock.as_ref()) {
        let needed: HashSet<&String> = requests.iter().map(|request| &request.id).collect();
        let manifest = last.manifest.as_ref().filter(|manifest| manifest.store == lock.store.digest);
        let is_removed_now = |id: &String| match manifest {
            Some(manifest) => manifest.files.contains_key(&format!("{id}.crt")),
            None => lock.cluster != *locked,
        };
        old.leaves.retain(|id, _| needed.contains(id) || is_removed_now(id));
    }

    if let KeyWork::Rotate(secret, to) = work
        && let stage @ (Stage::DropOld | Stage::NotStarted) = key_maker.rotate(store, *secret, *to)?
    {
        notes.push(format!("The {secret} rotation has reached `{stage}`, and none is under way now."));
    }
    let renewal = if let KeyWork::Renew(renewal) = work { Some(renewal) } else { None };
    let issued = key_maker.update_leaves(store, &requests, renewal)?;
    if renewal.is_some() {
        notes.push(format!("Renewed {}.", count(issued, "certificate")));
    }
    Ok(text.filter(|_| old.as_ref() == Some(store)))
}
