//! What a rebuilt key store lacks, what that prevents, and the way out.

use std::collections::BTreeSet;

use super::on_host;
use crate::base::prose;
use crate::cluster::keys::{Authority, Secret, Stage, Store};
use crate::cluster::lock::Lock;
use crate::cluster::pki::{self, Request};
use crate::cluster::spec::Cluster;

/// A few sentences for each loss. `before` is the lock of the store that was lost.
pub fn losses(cluster: &Cluster, before: &Lock, store: &Store) -> Vec<String> {
    let mut losses = Vec::new();
    for authority in Authority::ALL.into_iter().filter(|authority| store.is_lost(*authority)) {
        let prevented = match authority {
            Authority::Cluster => "no host or user can be added, no address or name changed",
            Authority::Etcd => "no etcd member or control plane can be added, no member's address changed",
            Authority::FrontProxy => "no control plane can be added",
        };
        losses.push(format!(
            "The key of the {authority}. Without it {prevented}, and its certificates cannot be renewed. \
             Replace it with `clustergen certs rotate {authority}`, which keeps the cluster up."
        ));
    }
    for secret in Secret::ALL {
        let (stage, lacks_other) = match secret {
            Secret::Authority(authority) => {
                let keyset = store.authority(authority);
                (keyset.stage, keyset.others.iter().any(|pair| pair.key.is_empty()))
            }
            Secret::ServiceAccount => {
                let keyset = &store.service_account;
                (keyset.stage, keyset.others.iter().any(|key| key.private.is_empty()))
            }
            Secret::Encryption => (store.encryption.stage, false),
        };
        if before.stage(secret) != Stage::NotStarted && stage == Stage::NotStarted {
            losses.push(format!(
                "The new key of the {secret} rotation, which therefore starts over: run `clustergen certs rotate {secret}`."
            ));
        } else if stage == Stage::Switch && lacks_other {
            losses.push(format!("The old key of the {secret} rotation, which can go on, but not back."));
        }
    }

    let requests = pki::requests(cluster, &before.cluster.first_control_plane);
    let is_missing =
        |request: &&Request| store.leaves.get(&request.id).is_none_or(|issued| issued.key.is_empty());
    let holders = |are_hosts: bool, is_lost: bool| {
        let missing = requests.iter().filter(is_missing).filter(|it| store.is_lost(it.authority) == is_lost);
        let names = missing.filter_map(|request| match on_host(&request.id) {
            Some((host, _)) => are_hosts.then_some(host),
            None => request.id.rsplit('/').next().filter(|_| !are_hosts),
        });
        Some(names.collect::<BTreeSet<_>>()).filter(|names| !names.is_empty()).map(prose::list)
    };
    losses.extend(holders(true, false).map(|hosts| {
        format!("Keys of {hosts}. The next render issues new ones, unless you collect those hosts and recover again.")
    }));
    losses.extend(holders(true, true).map(|hosts| {
        format!(
            "Keys of {hosts}, from a CA whose key is lost. Nothing renders until you collect those hosts and recover \
             again, or take those that are gone out of the spec."
        )
    }));
    losses.extend(holders(false, false).map(|users| {
        format!("The keys of the users {users}. The next render issues new ones; kubeconfigs that were handed out still work.")
    }));
    losses.extend(holders(false, true).map(|users| {
        format!(
            "The keys of the users {users}. Their rendered kubeconfigs do not work until the ca rotation begins. If \
             somebody has a copy, put it beside the hosts' folders and recover again."
        )
    }));
    losses
}
