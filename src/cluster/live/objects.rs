//! The API's objects and Nodes, against the rendered ones.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Wanted;
use super::record::ClusterRecord;
use crate::base::json::{items, text};
use crate::cluster::plan::without_value;
use crate::cluster::render::manifest::Object;
use crate::cluster::render::registration::{Marks, registers_itself};
use crate::cluster::spec::Host;

/// The annotation that tells our cordon from somebody else's, which stays.
pub const CORDON_NOTE: &str = "clustergen/cordoned";

#[derive(Debug, Default)]
pub struct ApiState {
    /// The rendered objects that the API lacks, or has otherwise.
    pub stale: Vec<Object>,
    pub nodes: BTreeMap<String, NodeState>,
}

#[derive(Debug, Default)]
pub struct NodeState {
    pub marks: Marks,
    pub is_ready: bool,
    pub is_cordoned_by_us: bool,
}

impl NodeState {
    pub fn of(node: &Value) -> Self {
        let labels = node["metadata"]["labels"].as_object().into_iter().flatten();
        let labels = labels.map(|(key, value)| format!("{key}={}", text(value))).collect();
        let taint = |taint: &Value| {
            format!("{}={}:{}", text(&taint["key"]), text(&taint["value"]), text(&taint["effect"]))
        };
        let is_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
        Self {
            marks: Marks { labels, taints: items(&node["spec"]["taints"]).iter().map(taint).collect() },
            is_ready: items(&node["status"]["conditions"]).iter().any(is_ready),
            is_cordoned_by_us: node["metadata"]["annotations"].get(CORDON_NOTE).is_some(),
        }
    }
}

/// Where the API keeps objects like this one. Each rendered kind has a regular plural.
pub fn collection_path(object: &Value) -> String {
    let version = text(&object["apiVersion"]);
    let root = if version.contains('/') { "apis" } else { "api" };
    let scope = object["metadata"]["namespace"]
        .as_str()
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    format!("/{root}/{version}{scope}/{}s", text(&object["kind"]).to_lowercase())
}

pub fn object_path(object: &Value) -> String {
    format!("{}/{}", collection_path(object), text(&object["metadata"]["name"]))
}

/// Whether `live` has all that `rendered` says. The API adds defaults, and leaves out what is empty.
pub fn holds(live: &Value, rendered: &Value) -> bool {
    match (live, rendered) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| holds(&live[key], value)),
        (Value::Array(theirs), Value::Array(ours)) => {
            theirs.len() == ours.len()
                && theirs.iter().zip(ours).all(|(live, rendered)| holds(live, rendered))
        }
        (Value::Null, Value::Array(ours)) => ours.is_empty(),
        (Value::Null, _) => *rendered == "" || *rendered == false || *rendered == 0,
        _ => live == rendered,
    }
}

/// The labels and taints of a host's Node that are ours to set or remove.
pub(super) fn marks(
    wanted: Wanted<'_>,
    host: &Host,
    api: Option<&ApiState>,
    record: Option<&ClusterRecord>,
    answers: bool,
) -> Marks {
    let mut marks = Marks::of(host);
    let recorded = record
        .and_then(|record| record.hosts.get(&host.name))
        .map(|known| known.marks.clone())
        .unwrap_or_default();
    let ours = |live: &BTreeSet<String>, rendered: &BTreeSet<String>, recorded: &BTreeSet<String>| {
        let keys: BTreeSet<String> =
            rendered.iter().chain(recorded).map(|mark| without_value(mark)).collect();
        live.iter().filter(|mark| keys.contains(&without_value(mark))).cloned().collect()
    };
    match api.map(|api| api.nodes.get(&host.name)) {
        Some(Some(NodeState { marks: live, .. })) => {
            marks = Marks {
                labels: ours(&live.labels, &marks.labels, &recorded.labels),
                taints: ours(&live.taints, &marks.taints, &recorded.taints),
            };
        }
        _ if !answers || !registers_itself(wanted.cluster, host) => {}
        Some(None) => {
            let lacking = Marks::beyond_kubelet(host, wanted.cluster.kubernetes);
            marks.labels.retain(|label| !lacking.labels.contains(label));
        }
        // Setting one again does no harm, and neither does removing one.
        None => {
            let gone =
                |recorded: &BTreeSet<String>, rendered| recorded.difference(rendered).cloned().collect();
            marks = Marks {
                labels: gone(&recorded.labels, &marks.labels),
                taints: gone(&recorded.taints, &marks.taints),
            };
        }
    }
    marks
}
