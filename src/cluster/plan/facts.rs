//! What only the hosts can tell. Steps that come from two renders go without it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::cluster::lock::Member;

/// Stands for the config that kubeadm keeps in the cluster, among the services of the first control plane.
pub const STORED_CONFIG: &str = "kubeadm-config";

/// What one service on one host needs. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    #[default]
    Nothing,
    /// A file that it reads has changed.
    Restart,
    Reconfigure,
    Upgrade,
    Start,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    /// Nothing on the host would start it.
    #[default]
    Absent,
    Stopped,
    Unhealthy,
    Healthy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ServiceFacts {
    pub need: Need,
    pub health: Health,
    /// An earlier run began to start it.
    pub was_begun: bool,
    /// It runs an earlier minor release.
    pub is_behind: bool,
}

#[derive(Debug, Default)]
pub struct Facts {
    /// By host and service, for each host that answered.
    pub services: BTreeMap<String, BTreeMap<String, ServiceFacts>>,
    /// etcd has never had a quorum.
    pub is_founding: bool,
    /// Working members that leave only once others have joined, and the apiservers dial those.
    pub late_leavers: Vec<(String, Member)>,
    /// Some apiserver has the rendered encryption keys, so everything was stored again before that.
    pub has_begun_to_drop_a_key: bool,
    /// The Nodes for which a kubelet reports. None while no apiserver answers.
    pub ready: Option<BTreeSet<String>>,
    /// The Nodes that an interrupted run has left cordoned.
    pub cordoned: BTreeSet<String>,
}

impl Facts {
    pub fn of(&self, host: &str, service: &str) -> ServiceFacts {
        self.services.get(host).and_then(|services| services.get(service)).copied().unwrap_or_default()
    }

    pub fn may_be_ready(&self, node: &str) -> bool {
        self.ready.as_ref().is_none_or(|ready| ready.contains(node))
    }

    pub fn reaches(&self, host: &str) -> bool {
        self.services.contains_key(host)
    }
}
