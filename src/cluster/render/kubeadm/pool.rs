//! The config with which a machine of an autoscaled pool joins.

use serde_json::{Value, json};

use super::{CONFIG, PATCHES, node_document, patches};
use crate::cluster::render::pool::SERVING_FIELDS;
use crate::cluster::render::setup::{Setup, yaml_file};
use crate::cluster::spec::AutoscaledPool;
use crate::release::Program;

/// `kubeconfig` is the path of the file that pins the CA and holds the token.
pub fn join_pool(kubelet: &mut Setup<'_>, kubeconfig: &str) {
    let mut document =
        node_document(kubelet, "JoinConfiguration", &["FileAvailable--etc-kubernetes-pki-ca.crt"]);
    if let Some(registration) = document["nodeRegistration"].as_object_mut() {
        registration.shift_remove("name");
    }
    document["discovery"] = json!({ "file": { "kubeConfigPath": kubeconfig } });
    document["patches"] = json!({ "directory": PATCHES });
    kubelet.file(CONFIG, yaml_file(&document));

    // The config that all kubelets share names the certificate of a named host.
    let own = kubelet.host.settings.get(&Program::Kubelet);
    let mut patch = own.map(|own| own.config.clone()).unwrap_or_default();
    patch.extend(SERVING_FIELDS.map(|field| (field.to_owned(), Value::from(""))));
    patch.extend(AutoscaledPool::ROTATION.map(|(_, field)| (field.to_owned(), true.into())));
    kubelet.file(patches::kubelet_path(), yaml_file(&patch.into()));
}
