//! What each action of a plan asks of the API. Every one is safe to repeat.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use time::OffsetDateTime;

use super::{Api, NAMES_ONLY, WHOLE, nodes};
use crate::base::json::text;
use crate::cluster::keys::Authority;
use crate::cluster::live::{self, NodeState};
use crate::cluster::plan::action::ApiAction;
use crate::cluster::render::kubeadm::cluster_info;
use crate::cluster::render::manifest::Object;

const MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
const WORKLOADS: &str = "/apis/apps/v1/namespaces/kube-system";
/// A dead node can hold a DaemonSet's restart up for ever, which is no reason to stop.
const RESTART_PATIENCE: Duration = Duration::from_secs(120);

impl Api<'_> {
    /// An error may mean "not yet".
    pub fn attempt(&self, action: &ApiAction) -> anyhow::Result<()> {
        let client_cas = format!("{MAPS}/extension-apiserver-authentication");
        match action {
            ApiAction::Apply(file) => {
                let files = self
                    .wanted
                    .rendered
                    .objects
                    .iter()
                    .filter(|(path, _)| file.as_ref().is_none_or(|it| it == *path));
                files.flat_map(|(_, objects)| objects).try_for_each(|object| self.apply(object))
            }
            ApiAction::Delete(object) => self.delete(&self.path_of(object)),
            ApiAction::DeleteProxy => {
                self.delete(&format!("{WORKLOADS}/daemonsets/kube-proxy"))?;
                self.delete(&format!("{MAPS}/kube-proxy"))
            }
            ApiAction::GrantNodes(name) => self.apply(&self.node_binding(name)),
            ApiAction::RevokeNodes(name) => self.delete(&live::object_path(&self.node_binding(name))),
            ApiAction::DeleteNode(node) => self.delete(&nodes::path(node)),
            ApiAction::Mark(mark, nodes, marks) => {
                nodes.iter().try_for_each(|node| self.mark(*mark, node, marks))
            }
            ApiAction::Cordon(node) => self.cordon(node).map(drop),
            ApiAction::Drain(node) => self.drain(node),
            ApiAction::Uncordon(node) => self.uncordon(node),
            ApiAction::NodeIsDown(node) => {
                ensure!(
                    !self.node(node)?.is_some_and(|node| NodeState::of(&node).is_ready),
                    "the Node {node} is Ready"
                );
                Ok(())
            }
            ApiAction::ReachNode(node) => {
                self.call("GET", &format!("{}/proxy/healthz", nodes::path(node)), WHOLE, None)?.ok().map(drop)
            }
            ApiAction::ListNodes => self.list("/api/v1/nodes", "", NAMES_ONLY).map(drop),
            ApiAction::StoreAgain(resource) => {
                self.objects_of(resource)?.iter().try_for_each(|path| self.patch(path, &json!({})).map(drop))
            }
            ApiAction::ReadAll(resource) => self.objects_of(resource).map(drop),
            ApiAction::ForgetClientCas => self.delete(&client_cas),
            ApiAction::ClientCasAreBack => {
                self.get(&client_cas)?.map(drop).context("no apiserver has written it again")
            }
            ApiAction::ReplaceTokens => {
                let tokens = self.paths(
                    "/api/v1",
                    "secrets",
                    "&fieldSelector=type%3Dkubernetes.io/service-account-token",
                )?;
                tokens
                    .iter()
                    .try_for_each(|path| self.patch(path, &json!({ "data": { "token": null } })).map(drop))
            }
            ApiAction::PublishClusterInfo(url) => {
                let ca = BASE64_STANDARD.encode(self.wanted.store.bundle(Authority::Cluster));
                self.patch("/api/v1/namespaces/kube-public/configmaps/cluster-info", &cluster_info(url, &ca))
                    .map(drop)
            }
            ApiAction::PodsGetCas(count) => {
                // Older releases have no such map, and put the CAs in each token's Secret.
                let map = self.get(&format!("{MAPS}/kube-root-ca.crt"))?;
                let has_all =
                    map.is_none_or(|map| text(&map["data"]["ca.crt"]).matches("BEGIN").count() >= *count);
                ensure!(has_all, "the controller manager has not published the new CA");
                Ok(())
            }
            ApiAction::RestartPods(kind, name) => self.restart_pods(&format!("{WORKLOADS}/{kind}s/{name}")),
        }
    }

    /// A merge patch replaces lists whole, so a subject that has left a binding is gone from it.
    fn apply(&self, object: &Value) -> anyhow::Result<()> {
        let path = live::object_path(object);
        match self.get(&path)? {
            Some(live) if live::holds(&live, object) => Ok(()),
            Some(_) => self.patch(&path, object).map(drop),
            None => self.post(&live::collection_path(object), object)?.ok().map(drop),
        }
    }

    /// Of an object that an earlier render had.
    fn path_of(&self, Object { kind, name, namespace }: &Object) -> String {
        let version = match kind.as_str() {
            "Deployment" if self.wanted.cluster.kubernetes.has_apps_v1() => "apps/v1",
            "Deployment" => "extensions/v1beta1",
            kind if kind.contains("Role") => self.rbac_version(),
            _ => "v1",
        };
        live::object_path(
            &json!({ "apiVersion": version, "kind": kind, "metadata": { "name": name, "namespace": namespace } }),
        )
    }

    /// Every render has a binding.
    fn rbac_version(&self) -> &str {
        let mut objects = self.wanted.rendered.objects.values().flatten();
        objects
            .find(|object| text(&object["kind"]).contains("Role"))
            .map_or("", |object| text(&object["apiVersion"]))
    }

    fn node_binding(&self, name: &str) -> Value {
        let group = "rbac.authorization.k8s.io";
        json!({
            "apiVersion": self.rbac_version(),
            "kind": "ClusterRoleBinding",
            "metadata": { "name": name },
            "roleRef": { "apiGroup": group, "kind": "ClusterRole", "name": "system:node" },
            "subjects": [{ "kind": "Group", "name": "system:nodes" }],
        })
    }

    /// Waits for the new pods if the old ones were all there, which they are not without a pod network.
    fn restart_pods(&self, path: &str) -> anyhow::Result<()> {
        let Some(before) = self.get(path)? else { return Ok(()) };
        let note = json!({ "clustergen/restarted": OffsetDateTime::now_utc().unix_timestamp().to_string() });
        self.patch(path, &json!({ "spec": { "template": { "metadata": { "annotations": note } } } }))?;
        let began = Instant::now();
        while is_rolled_out(&before)
            && began.elapsed() < RESTART_PATIENCE
            && !self.get(path)?.is_none_or(|workload| is_rolled_out(&workload))
        {
            thread::sleep(Duration::from_secs(1));
        }
        Ok(())
    }
}

/// Of a Deployment or DaemonSet.
fn is_rolled_out(workload: &Value) -> bool {
    let status = &workload["status"];
    let (wanted, counts) = match workload["spec"].get("replicas") {
        Some(replicas) => (replicas, ["replicas", "updatedReplicas", "availableReplicas"]),
        None => (
            &status["desiredNumberScheduled"],
            ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable"],
        ),
    };
    status["observedGeneration"] == workload["metadata"]["generation"]
        && counts.iter().all(|count| status[count] == *wanted)
}
