//! How a lock names the shared keys of a store, and finds them again.

use std::collections::BTreeMap;

use super::{Lock, digest};
use crate::cluster::keys::{EncryptionKey, Keyset, Pair, Secret, SigningKey, Stage, Store};

pub fn fingerprint(authority: &Pair) -> String {
    authority.certificate().map(|ca| format!("sha256:{}", ca.fingerprint)).unwrap_or_default()
}

fn signing_name(key: &SigningKey) -> String {
    digest(&key.public)
}

pub fn encryption_name(key: &EncryptionKey) -> String {
    format!("{}:{}", key.provider, key.name)
}

pub(super) fn names(store: &Store) -> BTreeMap<String, Keyset<String>> {
    let names = |secret| match secret {
        Secret::Authority(authority) => store.authority(authority).map(fingerprint),
        Secret::ServiceAccount => store.service_account.map(signing_name),
        Secret::Encryption => store.encryption.map(encryption_name),
    };
    Secret::ALL.into_iter().map(|secret| (secret.name().to_owned(), names(secret))).collect()
}

impl Lock {
    /// The secrets that this lock has moved to a new key, although `store` has never begun to rotate them.
    pub fn rotated_since(&self, store: &Store) -> Vec<String> {
        let is_behind = |(secret, held): &(String, Keyset<String>)| {
            held.stage == Stage::NotStarted
                && self.keys.get(secret).is_some_and(|own| own.active != held.active)
        };
        names(store).into_iter().filter(is_behind).map(|(secret, _)| secret).collect()
    }

    /// `store` with exactly the shared keys that this lock names, at its stages; or the ones that it lacks.
    pub fn pick_keys(&self, store: &Store) -> Result<Store, Vec<Secret>> {
        let mut picked = store.clone();
        let lacks = |secret: &Secret| {
            let Some(names) = self.keys.get(secret.name()) else { return true };
            !match *secret {
                Secret::Authority(authority) => pick(picked.authority_mut(authority), names, fingerprint),
                Secret::ServiceAccount => pick(&mut picked.service_account, names, signing_name),
                Secret::Encryption => pick(&mut picked.encryption, names, encryption_name),
            }
        };
        let missing: Vec<Secret> = Secret::ALL.into_iter().filter(lacks).collect();
        if missing.is_empty() { Ok(picked) } else { Err(missing) }
    }
}

fn pick<T: Clone>(keys: &mut Keyset<T>, names: &Keyset<String>, name_of: fn(&T) -> String) -> bool {
    let find = |name: &String| keys.all().find(|key| name_of(key) == *name).cloned();
    let found = find(&names.active).zip(names.others.iter().map(find).collect());
    found.map(|(active, others)| *keys = Keyset { stage: names.stage, active, others }).is_some()
}
