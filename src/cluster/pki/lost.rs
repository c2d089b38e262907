//! Who signs for a CA, whose key may have been lost with the key store.

use std::collections::BTreeMap;

use super::issue::Signer;
use super::{Error, Request};
use crate::cluster::keys::{Authority, Issued, Keyset, Pair, Secret, Stage, Store};
use crate::cluster::spec::Cluster;

pub enum Issuer {
    Whole(Signer),
    Lost {
        /// The fingerprints of all that is trusted for it.
        trusted: Vec<String>,
        /// The new CA, once a rotation has begun.
        successor: Option<Signer>,
    },
}

impl Issuer {
    pub fn new(cluster: &Cluster, authority: Authority, keyset: &Keyset<Pair>) -> Result<Self, Error> {
        if !keyset.active.key.is_empty() {
            return Ok(Self::Whole(Signer::new(authority, &keyset.active)?));
        }
        if cluster.hosts_hold_key_of(authority) {
            return Err(Error::KeyLost { authority, need: "the control planes".into() });
        }
        let successor = keyset.others.first().filter(|_| keyset.stage == Stage::TrustBoth);
        Ok(Self::Lost {
            trusted: keyset
                .all()
                .filter_map(Pair::certificate)
                .map(|ca| ca.fingerprint.to_string())
                .collect(),
            successor: successor.map(|pair| Signer::new(authority, pair)).transpose()?,
        })
    }

    /// Whether a certificate can stay, as far as its signer and its key go. A user's stays without its key while
    /// nothing can replace it.
    pub fn lets_stand(&self, issued: &Issued) -> bool {
        match self {
            Self::Whole(signer) => issued.issuer == signer.fingerprint && !issued.key.is_empty(),
            Self::Lost { trusted, successor } => {
                trusted.contains(&issued.issuer) && (successor.is_none() || !issued.key.is_empty())
            }
        }
    }

    /// Before the switch, a new CA signs only for those who have nothing: not every host may trust it yet.
    pub fn signer_for<'a>(
        issuers: &'a BTreeMap<Authority, Self>,
        request: &Request,
        store: &Store,
    ) -> Result<&'a Signer, Error> {
        let has_nothing = store.leaves.get(&request.id).is_none_or(|issued| issued.key.is_empty());
        match &issuers[&request.authority] {
            Self::Whole(signer) => Ok(signer),
            Self::Lost { successor: Some(signer), .. } if has_nothing => Ok(signer),
            Self::Lost { .. } => {
                Err(Error::KeyLost { authority: request.authority, need: format!("{}.crt", request.id) })
            }
        }
    }
}

/// Refuses to make a lost key the one that signs.
pub fn check_way_back(store: &Store, secret: Secret, to: Option<Stage>) -> Result<(), Error> {
    let (stage, old_key) = match secret {
        Secret::Authority(authority) => {
            let keyset = store.authority(authority);
            (keyset.stage, keyset.others.first().map(|pair| &pair.key))
        }
        Secret::ServiceAccount => {
            (store.service_account.stage, store.service_account.others.first().map(|key| &key.private))
        }
        Secret::Encryption => return Ok(()),
    };
    let goes_back = stage == Stage::Switch && to == Some(Stage::TrustBoth);
    if goes_back && old_key.is_some_and(String::is_empty) { Err(Error::OldKeyLost(secret)) } else { Ok(()) }
}
