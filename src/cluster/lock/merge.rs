//! The locks of two branches as one, from which a render of the merged spec goes on.

use super::{Lock, LockedCluster};
use crate::base::{Refusal, prose, refuse};
use crate::cluster::keys::Secret;

impl Lock {
    /// Each fact comes from the side that changed it since `base`, and from ours if both did.
    pub fn merge(base: Option<&Self>, [ours, theirs]: [&Self; 2]) -> Result<Self, Refusal> {
        if ours.cluster.id != theirs.cluster.id {
            return refuse(
                format!("each branch has started its own cluster {:?}, with other CAs", ours.cluster.name),
                "give one of them another `cluster.name`; or delete its lock, key store and rendered files on its branch",
            );
        }
        let base = base.filter(|base| base.cluster.id == ours.cluster.id);
        if ours == theirs || base == Some(theirs) {
            return Ok(ours.clone());
        }
        if base == Some(ours) {
            return Ok(theirs.clone());
        }
        let [our_rotations, their_rotations] =
            [(ours, theirs), (theirs, ours)].map(|(side, other)| side.rotations_since(base.unwrap_or(other)));
        if !our_rotations.is_empty()
            && !their_rotations.is_empty()
            && !ours.rotations_since(theirs).is_empty()
        {
            return refuse(
                format!(
                    "both branches have rotated: this one {}, and the other {}; no one key store fits both",
                    prose::list(our_rotations),
                    prose::list(their_rotations)
                ),
                "abort the merge. On one branch, take the rotation back with `clustergen certs rotate WHAT --to STAGE`, \
                 and roll that out if the hosts have it; or revert its commits if they never had. Merge, then rotate again",
            );
        }
        let has_their_store = our_rotations.is_empty()
            && (!their_rotations.is_empty()
                || base.is_some_and(|base| {
                    base.store == ours.store
                        || (base.store.digest == ours.store.digest
                            && base.store.digest != theirs.store.digest)
                }));
        let mut merged = if has_their_store { theirs.clone() } else { ours.clone() };
        merged.revision = ours.revision.merged(&theirs.revision);
        merged.cluster = merge_clusters(&base.unwrap_or(theirs).cluster, &ours.cluster, &theirs.cluster);
        Ok(merged)
    }

    /// One that was begun and taken back is none.
    fn rotations_since(&self, earlier: &Self) -> Vec<Secret> {
        let differs = |secret: &Secret| {
            let [own, old] = [self, earlier].map(|lock| lock.keys.get(secret.name()));
            own.map(|keys| (&keys.active, &keys.others)) != old.map(|keys| (&keys.active, &keys.others))
        };
        Secret::ALL.into_iter().filter(differs).collect()
    }
}

fn merge_clusters(base: &LockedCluster, ours: &LockedCluster, theirs: &LockedCluster) -> LockedCluster {
    let mut merged = ours.clone();
    macro_rules! take_their_changes {
        ($($($field:ident).+),+) => {$(
            if ours.$($field).+ == base.$($field).+ {
                merged.$($field).+.clone_from(&theirs.$($field).+);
            }
        )+};
    }
    take_their_changes!(kubernetes, install, endpoint, first_control_plane, control_planes, key, network);
    take_their_changes!(etcd.version, etcd.token, etcd.members, hosts, pending_swap, plugin, floating);
    // Either upgrade may be on the hosts, which cannot go back.
    if theirs.kubernetes != base.kubernetes && theirs.kubernetes.0 > merged.kubernetes.0 {
        merged.kubernetes = theirs.kubernetes;
    }
    if theirs.etcd.version != base.etcd.version && theirs.etcd.version > merged.etcd.version {
        merged.etcd.version = theirs.etcd.version;
    }
    merged
}
