//! A host's services as kubeadm's configuration.

mod cluster;
mod mounts;
mod patches;
mod pool;

use std::collections::BTreeSet;

pub use patches::has_patches;
pub(super) use pool::join_pool;
use serde_json::{Value, json};

use super::registration::TAINTS_FLAG;
use super::services::{APISERVER, KUBELET, KUBELET_CONFIG, PROXY, Service, runtime_endpoint};
use super::setup::{Setup, joined, yaml_documents, yaml_file};
use super::{Inputs, Installed, Output};

use crate::cluster::keys::Authority;
use crate::cluster::pki::Leaf;
use crate::cluster::spec::{CaKeys, Host, Install, Role};
use crate::release::{Kubernetes, Program};

pub const CONFIG: &str = "/etc/kubernetes/kubeadm.yaml";
pub const PATCHES: &str = "/etc/kubernetes/patches";
pub const KUBELET_FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
pub const KUBELET_KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";
const CRICTL_CONFIG: &str = "/etc/crictl.yaml";

/// kubeadm's own drop-in passes these, or it takes them from `nodeRegistration`.
const KUBELET_FLAGS_OF_KUBEADM: [&str; 3] = ["config", "kubeconfig", TAINTS_FLAG];

pub fn manifest_path(pod: &str) -> String {
    format!("/etc/kubernetes/manifests/{pod}.yaml")
}

/// The files that kubeadm makes for a service from our config. A service is there if its first one is.
pub fn files_made_for(service: &Service) -> Vec<String> {
    match service.program() {
        Some(Program::Kubelet) => vec![KUBELET_CONFIG.into(), KUBELET_FLAGS.into()],
        Some(Program::Proxy | Program::Etcd) | None => Vec::new(),
        Some(_) => vec![manifest_path(service.name)],
    }
}

/// The patch that tells joining nodes, through `cluster-info`, where the API is and which CAs to trust.
pub fn cluster_info(url: &str, ca_data: &str) -> Value {
    let kubeconfig = format!(
        "apiVersion: v1\nkind: Config\nclusters:\n- name: \"\"\n  cluster:\n    server: {url}\n    \
         certificate-authority-data: {ca_data}\n"
    );
    json!({ "data": { "kubeconfig": kubeconfig } })
}

pub fn install<'a>(inputs: Inputs<'a>, host: &'a Host, setups: &mut [Setup<'a>]) {
    match inputs.cluster.install {
        Install::Systemd if host.has(Role::ControlPlane) => describe(inputs, host, setups),
        Install::Kubeadm if host.runs(Program::Kubelet) => take_over(inputs, host, setups),
        _ => {}
    }
}

/// kube-proxy as kubeadm's DaemonSet. It has no files, but a rollout must know when its config changes.
pub fn proxy_addon(inputs: Inputs<'_>, host: &Host) -> Option<Installed> {
    let cluster = inputs.cluster;
    (cluster.install == Install::Kubeadm && cluster.has_proxy && inputs.holder(host).is_first).then(|| {
        Installed {
            files: BTreeSet::new(),
            settings_files: vec![CONFIG.into()],
            ..Setup::new(inputs, host, PROXY).installed()
        }
    })
}

/// Beside systemd units, the config describes this very host, for `kubeadm certs` and `kubeadm init phase`.
fn describe<'a>(inputs: Inputs<'a>, host: &'a Host, setups: &mut [Setup<'a>]) {
    let Some(kubelet) = setups.iter().find(|setup| setup.service == KUBELET) else { return };
    let mut documents = vec![init(kubelet)];
    documents.extend(cluster::documents(inputs, |service| Setup::new(inputs, host, service)));
    if let Some(apiserver) = setups.iter_mut().find(|setup| setup.service == APISERVER) {
        apiserver.inert_file(CONFIG, yaml_documents(&documents));
    }
}

/// kubeadm shares one config among all hosts, so a host's own settings become patches.
fn take_over<'a>(inputs: Inputs<'a>, host: &'a Host, setups: &mut [Setup<'a>]) {
    let mut patches = Vec::from_iter(patches::for_dns(inputs.cluster, host));
    for setup in setups.iter_mut().filter(|setup| !setup.service.is_unit(Install::Kubeadm)) {
        patches.extend(patches::file(setup));
        if setup.service == KUBELET {
            keep_our_kubelet_certificate(setup);
            setup.kubeadm_args = Some(kubelet_arguments(setup));
        } else {
            setup.write_config();
        }
    }

    let Some(kubelet) = setups.iter().find(|setup| setup.service == KUBELET) else { return };
    let documents = if inputs.holder(host).is_first {
        [vec![init(kubelet)], cluster::documents(inputs, |service| Setup::shared(inputs, host, service))]
            .concat()
    } else {
        vec![join(kubelet)]
    };
    let config = yaml_documents(&documents);
    // The steps restart static pods with crictl, which otherwise has to guess the socket.
    let crictl = yaml_file(&json!({ "runtime-endpoint": runtime_endpoint(kubelet) }));
    for setup in setups.iter_mut().filter(|setup| !setup.service.is_unit(Install::Kubeadm)) {
        setup.settings_file(CONFIG, config.clone());
        for (path, patch) in &patches {
            setup.settings_file(path, patch.clone());
        }
        if setup.service == APISERVER {
            setup.beside(supply_what_kubeadm_would_make);
            setup.inert_file(CRICTL_CONFIG, crictl.clone());
        }
    }
}

/// kubeadm turns rotation on whatever the config says. The kubelet would then prefer its stored
/// certificate to a renewed one, and keep it through a change of CA.
fn keep_our_kubelet_certificate(kubelet: &mut Setup<'_>) {
    let config = kubelet.config.as_ref();
    let wants_rotation =
        config.is_some_and(|(_, config)| config.get("rotateCertificates") == Some(&json!(true)));
    if !wants_rotation && !kubelet.flags.contains_key("rotate-certificates") {
        kubelet.flag("rotate-certificates", false);
    }
}

/// The flags for a node that has joined already. They name the runtime's socket, because kubeadm overrules the
/// config's with the one from the day of the join, and older releases of it look for this flag when they upgrade.
fn kubelet_arguments(kubelet: &Setup<'_>) -> String {
    const SOCKET: &str = "container-runtime-endpoint";
    let has_flag = !kubelet.cluster.kubernetes.flag(Program::Kubelet, SOCKET).is_absent();
    let pairs =
        kubelet.pairs().filter(|(name, _)| !KUBELET_FLAGS_OF_KUBEADM.contains(name) && *name != SOCKET);
    let pairs = pairs.chain(has_flag.then(|| (SOCKET, runtime_endpoint(kubelet))));
    // For the day when its Node has been deleted, and it registers again.
    let taints = joined(&kubelet.host.taints);
    let pairs = pairs.chain((!taints.is_empty()).then_some((TAINTS_FLAG, taints.as_str())));
    pairs.map(|(name, value)| format!("--{name}={value}")).collect::<Vec<_>>().join(" ")
}

fn supply_what_kubeadm_would_make(setup: &mut Setup<'_>) {
    let holder = setup.inputs().holder(setup.host);
    for (name, leaf) in [("admin", Leaf::ADMIN), ("super-admin", Leaf::SUPER_ADMIN)] {
        if leaf.is_held_by(&holder) {
            setup.kubeconfig(name, &setup.cluster.api_url(), &leaf);
        }
    }
    if setup.cluster.pki.ca_keys == CaKeys::ControlPlane {
        let key = Output::private(&setup.store.front_proxy_ca.active.key);
        setup.file(format!("{}.key", Authority::FrontProxy.stem()), key);
    }
}

fn init(kubelet: &Setup<'_>) -> Value {
    let cluster = kubelet.cluster;
    let mut document = node_document(kubelet, "InitConfiguration", &[]);
    document["localAPIEndpoint"] = local_endpoint(kubelet);
    // `kubeadm init` always makes a token, good for a day by default. No node needs it.
    document["bootstrapTokens"] = json!([{ "ttl": "1s" }]);
    let skipped = cluster.skipped_kubeadm_phases();
    if !skipped.is_empty() && cluster.kubernetes.kubeadm_config_has_phases() {
        document["skipPhases"] = json!(skipped);
    }
    document
}

/// The kubelet's own kubeconfig pins the CA and signs the node in, so joining needs no token.
fn join(kubelet: &Setup<'_>) -> Value {
    let already_there =
        ["FileAvailable--etc-kubernetes-kubelet.conf", "FileAvailable--etc-kubernetes-pki-ca.crt"];
    let mut document = node_document(kubelet, "JoinConfiguration", &already_there);
    document["discovery"] = json!({ "file": { "kubeConfigPath": KUBELET_KUBECONFIG } });
    if kubelet.host.has(Role::ControlPlane) {
        document["controlPlane"] = json!({ "localAPIEndpoint": local_endpoint(kubelet) });
    }
    document
}

fn node_document(kubelet: &Setup<'_>, kind: &str, ignored: &[&str]) -> Value {
    let Setup { cluster, locked, host, .. } = kubelet;
    let release = cluster.kubernetes;
    let socket = runtime_endpoint(kubelet);
    // kubeadm hands `taints` to a worker's kubelet, but taints a control plane only after it has registered.
    let taints = joined(&host.taints);
    let is_tainted_late =
        cluster.install == Install::Kubeadm && host.has(Role::ControlPlane) && !taints.is_empty();
    let flags = kubelet.pairs().filter(|(name, _)| !KUBELET_FLAGS_OF_KUBEADM.contains(name));
    let flags = flags.chain(is_tainted_late.then_some((TAINTS_FLAG, taints.as_str())));
    let mut registration = json!({
        "name": host.name,
        "criSocket": if release.kubeadm_wants_socket_url() { socket } else { socket.trim_start_matches("unix://") },
        "taints": host.taints,
        "kubeletExtraArgs": extra_args(release, flags),
    });
    let mut ignored = ignored.to_vec();
    if host.has(Role::ControlPlane) && locked.etcd_is_too_old_for_kubeadm() {
        ignored.push("ExternalEtcdVersion");
    }
    if !ignored.is_empty() {
        registration["ignorePreflightErrors"] = json!(ignored);
    }
    let mut document =
        json!({ "apiVersion": api_version(release), "kind": kind, "nodeRegistration": registration });
    if has_patches(cluster, host) && release.kubeadm_config_has_phases() {
        document["patches"] = json!({ "directory": PATCHES });
    }
    document
}

fn local_endpoint(setup: &Setup<'_>) -> Value {
    json!({ "advertiseAddress": setup.host.address, "bindPort": setup.cluster.api_port })
}

fn api_version(release: Kubernetes) -> String {
    format!("kubeadm.k8s.io/{}", release.preferred_kubeadm_api().unwrap_or_default())
}

fn extra_args<'a, V: Into<Value>>(release: Kubernetes, pairs: impl Iterator<Item = (&'a str, V)>) -> Value {
    if release.kubeadm_lists_args() {
        pairs.map(|(name, value)| json!({ "name": name, "value": value.into() })).collect()
    } else {
        pairs.collect()
    }
}
