//! What can be rendered without the key store: the public files, as long as every key stays as it is.

mod needs;

use std::collections::BTreeMap;

pub use needs::{has_own_cas, refuse_what_needs_keys, who_has_the_keys};
use rayon::prelude::*;

use super::{EarlierRender, Project};
use crate::base::FileSet;
use crate::base::x509::Pem;
use crate::cluster::keys::{Authority, EncryptionKey, Issued, Pair, Secret, SigningKey, Stage, Store};
use crate::cluster::lock::{self, Lock, LockedCluster};
use crate::cluster::pki::{self, KeyMaker};
use crate::cluster::render::{self, Rendered, host_file};

/// The store of `lock` as far as the public files of `last` show it, with the certificates that the spec still wants.
/// What is missing or wrong stays empty.
pub fn public_store(
    key_maker: KeyMaker<'_>,
    lock: &Lock,
    locked: &LockedCluster,
    last: &EarlierRender,
) -> Store {
    let first = &last.lock.as_ref().unwrap_or(lock).cluster.first_control_plane;
    let blocks = |path: &str| -> Vec<String> {
        let text = last.text(&host_file(first, path));
        Pem::parse(text.as_bytes())
            .blocks
            .into_iter()
            .filter_map(|block| Some(format!("{}\n", text.get(block.span)?.trim_end())))
            .collect()
    };
    let names = |secret: Secret| lock.keys.get(secret.name()).cloned().unwrap_or_default();

    let mut store = Store::default();
    store.id.clone_from(&lock.cluster.id);
    store.encrypted_resources = lock.private.encrypted_resources();
    for authority in Authority::ALL {
        let pairs: Vec<Pair> = blocks(&format!("{}.crt", authority.stem()))
            .into_iter()
            .map(|cert| Pair { cert, key: String::new() })
            .collect();
        let find = |name: &String| {
            pairs.iter().find(|pair| lock::fingerprint(pair) == *name).cloned().unwrap_or_default()
        };
        *store.authority_mut(authority) = names(Secret::Authority(authority)).map(find);
    }
    let public_keys = blocks(render::SERVICE_ACCOUNT_KEYS);
    store.service_account = names(Secret::ServiceAccount).map(|name| {
        let public = public_keys.iter().find(|key| lock::digest(key) == *name).cloned().unwrap_or_default();
        SigningKey { public, private: String::new() }
    });
    store.encryption = names(Secret::Encryption).map(|name| {
        let (provider, name) = name.split_once(':').unwrap_or((name, ""));
        EncryptionKey { provider: provider.into(), name: name.into(), secret: String::new() }
    });

    let signers = |authority| {
        let keyset = store.authority(authority);
        // A new CA signs before the switch if the old one's key is lost.
        let signing = keyset.all().take(if keyset.stage == Stage::TrustBoth { 2 } else { 1 });
        (authority, Vec::from_iter(signing.filter_map(Pair::certificate)))
    };
    let signers = BTreeMap::from(Authority::ALL.map(signers));
    let requests = pki::requests(key_maker.cluster, &locked.first_control_plane);
    let leaves = requests.into_par_iter().filter_map(|request| {
        let cert = last.text(&format!("{}.crt", request.id));
        let leaf = key_maker.pems.parse(cert.as_bytes()).certificates().next().cloned()?;
        let is_right = key_maker.suits(&request, &leaf)
            && signers[&request.authority].iter().any(|ca| leaf.is_signed_by(ca));
        is_right.then(|| (request.id, Issued { cert, ..Issued::default() }))
    });
    store.leaves = leaves.collect();
    store
}

/// They are blanks, so lint gets what a fresh clone has.
pub fn drop_private_files(files: &mut FileSet, project: &Project, rendered: &Rendered) {
    let folder = format!("{}/", project.out.to_string_lossy());
    let output = |path: &str| rendered.files.get(path.strip_prefix(&folder)?);
    files.retain(|path| output(path).is_none_or(|output| !output.private));
}
