//! Kubeconfigs. A host's name their keys by path where they can, so they can be committed; a person's hold everything.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::Inputs;
use crate::base::yaml;
use crate::cluster::keys::{Authority, Issued};
use crate::cluster::spec::{Cluster, Host, Install, Role};
use crate::cluster::templates;

/// The kubeconfigs whose certificates `kubeadm certs` and `kubeadm upgrade` look after.
const RENEWED_BY_KUBEADM: [&str; 4] = ["admin", "controller-manager", "scheduler", "super-admin"];

/// How much a host's kubeconfig holds itself. Each also embeds what the ones before it do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub enum Embedding {
    Nothing,
    /// kubeadm compares the embedded CA with its own, and older releases do not follow a path.
    Ca,
    /// `kubeadm certs` fails at a kubeconfig that has no certificate in it.
    Certificate,
    /// A plain `kubeadm upgrade` embeds a new key and keeps the path, and no program reads a file that has both.
    Key,
}

impl Embedding {
    pub fn of(cluster: &Cluster, host: &Host, name: &str) -> Self {
        let is_renewed = RENEWED_BY_KUBEADM.contains(&name);
        match cluster.install {
            Install::Kubeadm if is_renewed => Self::Key,
            Install::Kubeadm => Self::Ca,
            _ if !host.has(Role::ControlPlane) || !cluster.kubernetes.has_kubeadm_config() => Self::Nothing,
            _ if is_renewed => Self::Certificate,
            _ if name == "kubelet" => Self::Ca,
            _ => Self::Nothing,
        }
    }
}

/// A CA, certificate or key.
pub enum Part<'a> {
    Path(String),
    Embedded(&'a str),
}

impl Part<'_> {
    fn field(self, name: &str) -> (String, Value) {
        match self {
            Self::Path(path) => (name.to_owned(), path.into()),
            Self::Embedded(pem) => (format!("{name}-data"), BASE64_STANDARD.encode(pem).into()),
        }
    }
}

pub fn path(name: &str) -> String {
    format!("/etc/kubernetes/{name}.conf")
}

/// Whether a host's kubeconfig at this path may hold a key.
pub fn is_kubeconfig_path(on_host: &str) -> bool {
    RENEWED_BY_KUBEADM.iter().any(|name| path(name) == on_host)
}

/// The paths of the kubeconfigs that hold a key, on any host.
pub fn private_paths(cluster: &Cluster) -> Vec<String> {
    if cluster.install == Install::Kubeadm { RENEWED_BY_KUBEADM.map(path).into() } else { Vec::new() }
}

pub fn for_person(inputs: Inputs<'_>, name: &str, issued: &Issued) -> String {
    // The cluster's name keeps entries apart when kubeconfigs of several clusters are merged.
    let user = format!("{}-{name}", inputs.cluster.name);
    let bundle = inputs.store.bundle(Authority::Cluster);
    let parts = [Part::Embedded(&bundle), Part::Embedded(&issued.cert), Part::Embedded(&issued.key)];
    text(inputs, &inputs.cluster.api_url(), &user, parts)
}

pub fn text(inputs: Inputs<'_>, server: &str, user: &str, [authority, cert, key]: [Part<'_>; 3]) -> String {
    let cluster =
        Value::from_iter([("server".into(), server.into()), authority.field("certificate-authority")]);
    let credentials = Value::from_iter([cert.field("client-certificate"), key.field("client-key")]);
    let config = document(&inputs.cluster.name, cluster, user, credentials);
    templates::NOTICE.to_owned() + &yaml::write::document(&config)
}

pub fn document(name: &str, cluster: Value, user: &str, credentials: Value) -> Value {
    let context = format!("{user}@{name}");
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": name, "cluster": cluster }],
        "users": [{ "name": user, "user": credentials }],
        "contexts": [{ "name": context, "context": { "cluster": name, "user": user } }],
        "current-context": context,
    })
}
