//! Kubeconfigs. A host's name their keys by path, so they can be committed; a person's hold everything.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{Inputs, templates};
use crate::pki::{Authority, Issued};
use crate::yaml;

pub fn for_host(
    inputs: Inputs<'_>,
    server: &str,
    user: &str,
    ca_path: Option<String>,
    (cert, key): (String, String),
) -> String {
    let cluster = match ca_path {
        Some(path) => json!({ "server": server, "certificate-authority": path }),
        None => with_embedded_ca(inputs, server),
    };
    text(inputs, cluster, user, json!({ "client-certificate": cert, "client-key": key }))
}

pub fn for_person(inputs: Inputs<'_>, name: &str, issued: &Issued) -> String {
    let credentials = json!({
        "client-certificate-data": BASE64_STANDARD.encode(&issued.cert),
        "client-key-data": BASE64_STANDARD.encode(&issued.key),
    });
    // The cluster's name keeps entries apart when kubeconfigs of several clusters are merged.
    let user = format!("{}-{name}", inputs.cluster.name);
    text(inputs, with_embedded_ca(inputs, &inputs.cluster.api_url()), &user, credentials)
}

fn with_embedded_ca(inputs: Inputs<'_>, server: &str) -> Value {
    json!({ "server": server, "certificate-authority-data": BASE64_STANDARD.encode(inputs.store.bundle(Authority::Cluster)) })
}

fn text(inputs: Inputs<'_>, cluster: Value, user: &str, credentials: Value) -> String {
    let name = &inputs.cluster.name;
    let context = format!("{user}@{name}");
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": name, "cluster": cluster }],
        "users": [{ "name": user, "user": credentials }],
        "contexts": [{ "name": context, "context": { "cluster": name, "user": user } }],
        "current-context": context,
    });
    templates::NOTICE.to_owned() + &yaml::write::document(&config)
}
