//! The certificates of two branches in one store.

use super::{KeyMaker, Request};
use crate::cluster::keys::{Authority, Issued, Store};

impl KeyMaker<'_> {
    /// Takes from `other` what `store` lacks or has not kept up with. `is_inherited` tells a certificate, by its id and
    /// text, from before the branches parted.
    pub fn merge_leaves(
        self,
        store: &mut Store,
        other: &Store,
        requests: &[Request],
        is_inherited: impl Fn(&str, &str) -> bool,
    ) {
        for authority in Authority::ALL {
            let signer = store.authority(authority).active.certificate().map(|ca| ca.fingerprint.to_string());
            for request in requests.iter().filter(|request| request.authority == authority) {
                let own = store.leaves.get(&request.id);
                let Some(theirs) = other.leaves.get(&request.id).filter(|theirs| own != Some(theirs)) else {
                    continue;
                };
                let worth = |issued: &Issued| {
                    let leaf = self.pems.parse(issued.cert.as_bytes()).certificates().next().cloned()?;
                    (signer.as_ref() == Some(&issued.issuer) && self.suits(request, &leaf)).then(|| {
                        (!issued.key.is_empty(), !is_inherited(&request.id, &issued.cert), leaf.not_before)
                    })
                };
                if worth(theirs) > own.and_then(worth) {
                    store.leaves.insert(request.id.clone(), theirs.clone());
                }
            }
        }
    }
}
