//! Labels, taints, and the moving of pods.

use anyhow::{Context, ensure};
use serde_json::{Map, Value, json};

use super::{Api, WHOLE};
use crate::base::json::{items, text};
use crate::base::prose;
use crate::cluster::live::{CORDON_NOTE, NodeState};
use crate::cluster::plan::action::Mark;
use crate::cluster::plan::without_value;
use crate::release::Program;

pub(super) fn path(node: &str) -> String {
    format!("/api/v1/nodes/{node}")
}

impl Api<'_> {
    pub(super) fn node(&self, name: &str) -> anyhow::Result<Option<Value>> {
        self.get(&path(name))
    }

    pub(super) fn mark(&self, what: Mark, name: &str, marks: &[String]) -> anyhow::Result<()> {
        let patch = match what {
            Mark::Label | Mark::Unlabel => {
                let label = |mark: &String| match mark.split_once('=') {
                    Some((key, value)) => (key.to_owned(), json!(value)),
                    None => (mark.clone(), Value::Null),
                };
                json!({ "metadata": { "labels": marks.iter().map(label).collect::<Map<_, _>>() } })
            }
            Mark::Taint | Mark::Untaint => {
                let node = self.node(name)?.unwrap_or_default();
                let is_named = |taint: &Value| {
                    let key = format!("{}:{}", text(&taint["key"]), text(&taint["effect"]));
                    marks.iter().any(|mark| *mark == key || without_value(mark) == key)
                };
                let kept = items(&node["spec"]["taints"]).iter().filter(|taint| !is_named(taint)).cloned();
                let added = marks.iter().filter_map(|mark| {
                    let (key, (value, effect)) =
                        mark.split_once('=').and_then(|(key, rest)| Some((key, rest.split_once(':')?)))?;
                    Some(json!({ "key": key, "value": value, "effect": effect }))
                });
                // The version keeps this from undoing what a controller has done to the list meanwhile.
                let version = &node["metadata"]["resourceVersion"];
                json!({ "metadata": { "resourceVersion": version }, "spec": { "taints": kept.chain(added).collect::<Value>() } })
            }
        };
        let is_there = self.patch(&path(name), &patch)?.is_some();
        ensure!(is_there || matches!(what, Mark::Unlabel | Mark::Untaint), "{name} has not registered");
        Ok(())
    }

    /// None if there is no such Node.
    pub(super) fn cordon(&self, name: &str) -> anyhow::Result<Option<NodeState>> {
        let Some(node) = self.node(name)? else { return Ok(None) };
        if node["spec"]["unschedulable"] != true {
            let patch = json!({ "metadata": { "annotations": { CORDON_NOTE: "" } }, "spec": { "unschedulable": true } });
            self.patch(&path(name), &patch)?;
        }
        Ok(Some(NodeState::of(&node)))
    }

    pub(super) fn uncordon(&self, name: &str) -> anyhow::Result<()> {
        if self.node(name)?.is_some_and(|node| NodeState::of(&node).is_cordoned_by_us) {
            let patch = json!({ "metadata": { "annotations": { CORDON_NOTE: null } }, "spec": { "unschedulable": null } });
            self.patch(&path(name), &patch)?;
        }
        Ok(())
    }

    /// Evicts, which honours disruption budgets, and fails while any pod is left to move.
    pub(super) fn drain(&self, name: &str) -> anyhow::Result<()> {
        // The pods of a kubelet that is gone never end.
        if !self.cordon(name)?.is_some_and(|node| node.is_ready) {
            return Ok(());
        }
        let cluster = self.wanted.cluster;
        let stays = cluster.host(name).is_some_and(|host| host.runs(Program::Kubelet));
        let version = if cluster.kubernetes.has_eviction_v1() { "policy/v1" } else { "policy/v1beta1" };
        let mut left = Vec::new();
        for pod in self.list("/api/v1/pods", &format!("&fieldSelector=spec.nodeName%3D{name}"), WHOLE)? {
            if !must_move(&pod, stays) {
                continue;
            }
            let (namespace, pod_name) = (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
            let mut reason = "still stopping".to_owned();
            if pod["metadata"]["deletionTimestamp"].is_null() {
                let eviction = json!({ "apiVersion": version, "kind": "Eviction", "metadata": { "name": pod_name, "namespace": namespace } });
                let response = self
                    .post(&format!("/api/v1/namespaces/{namespace}/pods/{pod_name}/eviction"), &eviction)?;
                if response.status == 429 {
                    let cause = response.body["details"]["causes"][0]["message"].as_str();
                    cause.unwrap_or("a disruption budget holds it").clone_into(&mut reason);
                } else {
                    response
                        .unless_absent()
                        .with_context(|| format!("cannot evict {namespace}/{pod_name}"))?;
                }
            }
            left.push(format!("{namespace}/{pod_name} ({reason})"));
        }
        ensure!(left.is_empty(), "{name} still runs {}", prose::list(left));
        Ok(())
    }
}

/// Nothing would make a pod without a controller again, so it stays on a node that stays.
fn must_move(pod: &Value, node_stays: bool) -> bool {
    let controller =
        items(&pod["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true);
    let is_static = pod["metadata"]["annotations"].get("kubernetes.io/config.mirror").is_some();
    let has_ended = matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed");
    !is_static && !has_ended && controller.map_or(!node_stays, |owner| owner["kind"] != "DaemonSet")
}
