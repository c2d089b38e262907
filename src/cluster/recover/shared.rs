//! Finds the CAs and the cluster-wide keys that a lock names.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rayon::prelude::*;

use super::found::{self, Found};
use crate::base::yaml::read::documents;
use crate::base::{File, FileSet, Node, Refusal, refuse};
use crate::cluster::keys::{Authority, EncryptionKey, Keyset, Pair, Secret, SigningKey, Stage, Store};
use crate::cluster::lock::{self, Lock};
use crate::cluster::render::ENCRYPTION_PATH;
use crate::cluster::spec::Cluster;

const COLLECT: &str = "run `clustergen collect --with-keys` on this cluster's control planes, and give the folder that holds a \
                       folder for each host. If the last render has not \
                       reached them, first check out the spec, the lock and the rendered files that they run";

/// Fills in `store`. It refuses if a key that hosts are given is missing.
pub fn restore(
    store: &mut Store,
    cluster: &Cluster,
    lock: &Lock,
    hosts: &FileSet,
    found: &Found,
) -> Result<(), Refusal> {
    let names = |secret: Secret| lock.keys.get(secret.name()).cloned().unwrap_or_default();
    let by_name: HashMap<String, &String> = (found.public.par_iter())
        .map(|pem| match lock::fingerprint(&Pair { cert: pem.clone(), key: String::new() }) {
            none if none.is_empty() => (lock::digest(pem), pem),
            fingerprint => (fingerprint, pem),
        })
        .collect();
    let public = |secret: Secret| {
        let keyset = names(secret).map(|name| by_name.get(name).map(|pem| found.pair(pem)));
        if keyset.all().any(Option::is_none) {
            return refuse(format!("these files do not hold the {secret} that the lock records"), COLLECT);
        }
        let mut keyset = keyset.map(|pair| pair.clone().unwrap_or_default());
        give_up_rotation(&mut keyset, |pair| pair.key.is_empty());
        Ok(keyset)
    };
    let missing = |secret: Secret| {
        refuse(format!("these files do not hold the private {secret} key that the lock records"), COLLECT)
    };

    for authority in Authority::ALL {
        let keyset = public(Secret::Authority(authority))?;
        if keyset.active.key.is_empty() && cluster.hosts_hold_key_of(authority) {
            return missing(Secret::Authority(authority));
        }
        *store.authority_mut(authority) = keyset;
    }
    let signing = public(Secret::ServiceAccount)?;
    if signing.active.key.is_empty() {
        return missing(Secret::ServiceAccount);
    }
    store.service_account =
        signing.map(|pair| SigningKey { public: pair.cert.clone(), private: pair.key.clone() });

    let held = encryption_keys(hosts, store)?;
    let mut keyset = names(Secret::Encryption).map(|name| held.get(name).cloned());
    give_up_rotation(&mut keyset, Option::is_none);
    if keyset.active.is_none() {
        return missing(Secret::Encryption);
    }
    // No apiserver can read with a key that it does not hold, so nothing that works depends on one.
    keyset.others.retain(Option::is_some);
    store.encryption = keyset.map(|key| key.clone().unwrap_or_default());
    Ok(())
}

/// A rotation whose new key is lost leads nowhere. What hosts trust stays, and the next rotation drops it.
fn give_up_rotation<T>(keyset: &mut Keyset<T>, is_lost: impl Fn(&T) -> bool) {
    let new = match keyset.stage {
        Stage::TrustBoth => keyset.others.first(),
        Stage::Switch => Some(&keyset.active),
        Stage::NotStarted | Stage::DropOld => None,
    };
    if new.is_some_and(is_lost) {
        keyset.stage = Stage::NotStarted;
    }
}

/// By the lock's name for each. Also notes in `store` what they protect.
fn encryption_keys(hosts: &FileSet, store: &mut Store) -> Result<HashMap<String, EncryptionKey>, Refusal> {
    let known = store.encryption.all().cloned().chain([EncryptionKey::identity()]);
    let mut held: HashMap<String, EncryptionKey> =
        known.filter(|key| !key.provider.is_empty()).map(|key| (lock::encryption_name(&key), key)).collect();
    for file in hosts.iter().filter(|file| file.path.ends_with(ENCRYPTION_PATH)) {
        let Some(entry) = first_entry(file) else { continue };
        let keys: Vec<_> =
            entry.items_at("providers").iter().flat_map(Node::entries).flat_map(keys_of).collect();
        if !keys.is_empty() {
            let resources = entry.items_at("resources").iter().filter_map(Node::text);
            store.encrypted_resources = resources.map(str::to_owned).collect();
        }
        for key in keys {
            // The lock has only its name, so the copies are all there is to check it against.
            if held.insert(lock::encryption_name(&key), key.clone()).is_some_and(|other| other != key) {
                return refuse(
                    format!(
                        "the encryption key {:?} in {} differs from another copy of it",
                        key.name, file.path
                    ),
                    "keep only the folders of control planes whose apiserver can read secrets",
                );
            }
        }
    }
    Ok(held)
}

fn first_entry(file: File<'_>) -> Option<Node> {
    documents(file.path, &found::text(file)?).ok()?.first()?.items_at("resources").first().cloned()
}

/// Leaves out the stand-ins of a `collect` without keys.
fn keys_of((provider, settings): &(Node, Node)) -> impl Iterator<Item = EncryptionKey> {
    settings.items_at("keys").iter().filter_map(|key| {
        let (provider, name, secret) = (provider.text()?, key.text_at("name")?, key.text_at("secret")?);
        BASE64_STANDARD.decode(secret).ok().filter(|bytes| [16, 24, 32].contains(&bytes.len()))?;
        Some(EncryptionKey { provider: provider.into(), name: name.into(), secret: secret.into() })
    })
}
