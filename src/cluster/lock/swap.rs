//! An imported cluster whose hosts still run on somebody else's files, and the edits that must wait for its swap.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Liveness, LockedCluster, limits};
use crate::base::{Refusal, refuse};
use crate::cluster::spec::Cluster;

/// What the swap must know about the cluster as it runs now.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OldCluster {
    /// No file stated it, so the lock's range binds nobody.
    pub pod_range_is_a_guess: bool,
    pub lacks_node_authorizer: bool,
    pub etcd: OldEtcd,
    /// For every imported host, by program. One without an entry does not run there yet, or stays with kubeadm.
    pub starters: BTreeMap<String, BTreeMap<String, Starter>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Starter {
    /// With the drop-ins that would overrule the rendered unit.
    Unit { name: String, drop_ins: Vec<String> },
    /// With an address and port that it holds while it runs.
    Pod { manifest: String, socket: Option<String> },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OldEtcd {
    /// An old member and a rendered one cannot talk to each other.
    pub refuses_new_peers: bool,
    /// An old apiserver cannot use a rendered member.
    pub loses_old_clients: bool,
    /// The hosts whose peer URL changes, each with a client URL of its old member.
    pub moving: BTreeMap<String, String>,
}

impl OldCluster {
    pub fn starter(&self, host: &str, service: &str) -> Option<&Starter> {
        self.starters.get(host)?.get(service)
    }

    /// Whether it was imported, and not added to the spec since.
    pub fn has(&self, host: &str) -> bool {
        self.starters.contains_key(host)
    }

    /// The swap replaces files and starts new workers. What needs other steps cannot happen at the same time.
    pub(super) fn check(
        &self,
        old: &LockedCluster,
        new: &LockedCluster,
        cluster: &Cluster,
        liveness: &Liveness,
    ) -> Result<(), Refusal> {
        let is_gone_or_moved = |host: &String| old.hosts.get(host) != new.hosts.get(host);
        let changes = [
            (self.starters.keys().any(is_gone_or_moved), "removing a host or changing its address"),
            (old.control_planes != new.control_planes, "a change of control planes"),
            (old.etcd.members != new.etcd.members, "a change of etcd's members"),
            (old.endpoint != new.endpoint, "a new endpoint"),
            (old.kubernetes.line() != new.kubernetes.line(), "another minor release of Kubernetes"),
            (old.etcd.version.line() != new.etcd.version.line(), "another minor release of etcd"),
            (!liveness.wiped().is_empty(), "setting up a wiped host"),
        ];
        if let Some((_, change)) = changes.into_iter().find(|(is_asked, _)| *is_asked) {
            return must_wait_for_swap(change);
        }
        // Until the swap, keepalived is the user's own.
        let mut old = LockedCluster { floating: None, ..old.clone() };
        if self.pod_range_is_a_guess {
            old.network.pods.clone_from(&new.network.pods);
        }
        // The usual help offers --not-started, which would drop the swap.
        let help =
            "undo the change; if `import` got this wrong, mend the collected files and import them again";
        limits::check(&old, new, cluster).or_else(|refusal| refuse(refusal.message, help))
    }
}

pub fn must_wait_for_swap(what: &str) -> Result<(), Refusal> {
    refuse(
        format!("{what} must wait until the imported cluster has been swapped over"),
        "with the spec as it was, follow the steps that `clustergen render` prints; \
         once every host is done, run `clustergen render --swapped`",
    )
}
