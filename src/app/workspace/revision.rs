//! The revision that a render gives its lock.

use crate::cluster::lock::{Lock, Revision};
use crate::cluster::render::manifest::Manifest;

/// `old` is what the last render left. A lock without a revision gets none until the hosts get something else.
pub fn of((lock, manifest): (&Lock, &Manifest), old: (Option<&Lock>, Option<&Manifest>)) -> Revision {
    let stays_unset = match old {
        (Some(old), _) if !old.revision.is_unset() => false,
        (Some(_), Some(old)) if !old.is_cut_short() => old.delivers_the_same_as(manifest),
        // What `import` leaves has never been rendered.
        (Some(old), _) => {
            old.cluster.pending_swap.is_none() && old.cluster == lock.cluster && old.store == lock.store
        }
        (None, _) => false,
    };
    let last = old.0.map(|old| old.revision.clone()).unwrap_or_default();
    if stays_unset { last } else { last.next(manifest.delivery_digest()) }
}
