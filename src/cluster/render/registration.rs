//! The labels and taints of a Node. Only its kubelet ever makes it: one that is made ahead has nothing allocatable,
//! so that the kubelet refuses its static pods, and lacks the taint by which an external cloud provider finds it.

use std::collections::BTreeSet;

use crate::base::Node;
use crate::cluster::spec::{Cluster, Host, kubelet_may_set};
use crate::release::{Kubernetes, Program};

/// The kubelet's flags and field that it reads only to make its Node.
pub(super) const LABELS_FLAG: &str = "node-labels";
pub(super) const TAINTS_FLAG: &str = "register-with-taints";
pub(super) const TAINTS_FIELD: &str = "registerWithTaints";

/// Labels and taints, as kubectl takes them.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Marks {
    /// Each is `key=value`.
    pub labels: BTreeSet<String>,
    /// Each is `key=value:Effect`.
    pub taints: BTreeSet<String>,
}

impl Marks {
    pub fn of(host: &Host) -> Self {
        Self {
            labels: host.labels.iter().map(|(key, value)| format!("{key}={value}")).collect(),
            taints: host.taints.iter().map(ToString::to_string).collect(),
        }
    }

    /// What a Node lacks once its kubelet has registered it. A kubelet may set any taint at that moment.
    pub fn beyond_kubelet(host: &Host, release: Kubernetes) -> Self {
        let labels = host.labels.iter().filter(|(key, _)| !kubelet_may_set(key, release));
        Self { labels: labels.map(|(key, value)| format!("{key}={value}")).collect(), ..Self::default() }
    }

    pub(super) fn of_object(node: &Node) -> Self {
        let label = |(key, value): &(Node, Node)| Some(format!("{}={}", key.text()?, value.text()?));
        let labels =
            node.at("metadata.labels").into_iter().flat_map(Node::entries).filter_map(label).collect();
        Self { labels, taints: node.items_at("spec.taints").iter().filter_map(taint_text).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.taints.is_empty()
    }
}

/// A taint of a Node or of a kubelet's config, as `key=value:Effect`.
pub fn taint_text(taint: &Node) -> Option<String> {
    let value = taint.text_at("value").unwrap_or_default();
    Some(format!("{}={value}:{}", taint.text_at("key")?, taint.text_at("effect")?))
}

/// Whether the host gets a Node. A spec can switch that off.
pub fn registers_itself(cluster: &Cluster, host: &Host) -> bool {
    let layers =
        || [&host.settings, &cluster.settings].into_iter().filter_map(|all| all.get(&Program::Kubelet));
    let flag = layers().find_map(|settings| settings.flag("register-node"));
    let field = || layers().find_map(|settings| settings.config.get("registerNode")?.as_bool());
    let is_on = flag.map(|value| !matches!(value.to_lowercase().as_str(), "false" | "f" | "0"));
    host.runs(Program::Kubelet) && is_on.or_else(field).unwrap_or(true)
}
