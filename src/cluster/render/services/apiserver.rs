//! kube-apiserver.

use serde_json::{Value, json};

use super::{Probe, Service, authentication};
use crate::base::duration::go_seconds;
use crate::cluster::keys::{Authority, EncryptionKey};
use crate::cluster::pki::Leaf;
use crate::cluster::render::setup::{Setup, joined, yaml_file};
use crate::cluster::render::{Output, systemd};
use crate::cluster::spec::{Role, Settings};
use crate::release::Program;

pub const APISERVER: &Service = &Service {
    runs_on: |on| on.host.runs(Program::Apiserver),
    programs: &["kube-apiserver"],
    configure,
    unit: |setup| systemd::daemon(setup, "Kubernetes API server", "etcd.service"),
    health,
    grace,
    ..Service::kubernetes(Program::Apiserver)
};

pub const ENCRYPTION_PATH: &str = "/etc/kubernetes/encryption.yaml";

/// The seconds in which its ordinary requests end, once it has stopped listening.
pub const APISERVER_GRACE: u32 = 3;

/// Left alone, it waits a minute for its watches, which never end.
fn grace(setup: &Setup<'_>) -> Option<u32> {
    let delay = setup.value("shutdown-delay-duration").and_then(go_seconds).unwrap_or_default();
    Some(APISERVER_GRACE.saturating_add(delay.ceil() as u32))
}

/// With a certificate, so that it also works where anonymous callers are refused.
fn health(setup: &Setup<'_>, _: &Settings) -> Probe {
    let cluster = setup.cluster;
    // Until there were roles for the components, only administrators could ask /healthz.
    let older = if cluster.kubernetes.has_component_roles() { "healthz" } else { "version" };
    let path = if cluster.kubernetes.has_readyz() { "readyz" } else { older };
    let url = format!("https://{}/{path}", cluster.api_socket(setup.host));
    Probe::AsClient { stem: Leaf::APISERVER_TO_KUBELET.stem(), url }
}

fn configure(setup: &mut Setup<'_>, settings: &mut Settings) {
    let cluster = setup.cluster;
    let release = cluster.kubernetes;
    setup.flag("advertise-address", setup.host.address);
    setup.flag("secure-port", cluster.api_port);
    if release.apiserver_has_insecure_port() {
        setup.flag("insecure-port", 0);
    }
    if release.needs_apiserver_count() {
        setup.flag("apiserver-count", cluster.hosts_with(Role::ControlPlane).count());
    }
    setup.pair_flags("tls-cert-file", "tls-private-key-file", &Leaf::APISERVER);
    setup.flag("service-cluster-ip-range", cluster.network.service_ranges());
    setup.flag("allow-privileged", true);

    setup.pair_flags("kubelet-client-certificate", "kubelet-client-key", &Leaf::APISERVER_TO_KUBELET);
    setup.trust_flag("kubelet-certificate-authority", Authority::Cluster);
    // Addresses first, so that `kubectl logs` does not depend on DNS for the hosts.
    setup.flag("kubelet-preferred-address-types", "InternalIP,ExternalIP,Hostname");

    storage(setup);
    authentication::configure(setup);
    authorization(setup, settings);
}

fn storage(setup: &mut Setup<'_>) {
    let (cluster, etcd) = (setup.cluster, setup.locked.etcd.version);
    setup.flag("etcd-servers", joined(cluster.hosts_with(Role::Etcd).map(|host| host.etcd_client_url())));
    setup.trust_flag("etcd-cafile", Authority::Etcd);
    setup.pair_flags("etcd-certfile", "etcd-keyfile", &Leaf::APISERVER_TO_ETCD);
    if !etcd.has_v3_api() {
        setup.flag("storage-backend", "etcd2");
        setup.flag("storage-media-type", "application/json");
    } else if cluster.kubernetes.defaults_to_etcd2_storage() {
        setup.flag("storage-backend", "etcd3");
    }
    encryption(setup);
}

fn encryption(setup: &mut Setup<'_>) {
    let (release, store) = (setup.cluster.kubernetes, setup.store);
    if store.encryption.all().all(EncryptionKey::is_identity) {
        return;
    }
    // Providers of one type share a prefix, so their keys go in one, where the apiserver tells them apart by name.
    let provider = |keys: &[&EncryptionKey]| {
        let listed: Vec<_> =
            keys.iter().map(|key| json!({ "name": key.name, "secret": key.secret })).collect();
        json!({ &keys[0].provider: if keys[0].is_identity() { json!({}) } else { json!({ "keys": listed }) } })
    };
    let keys: Vec<&EncryptionKey> = store.encryption.all().collect();
    let mut providers: Vec<Value> = keys.chunk_by(|a, b| a.provider == b.provider).map(provider).collect();
    if !store.encryption.all().any(EncryptionKey::is_identity) {
        // Last, so that it only reads what was stored in the clear.
        providers.push(provider(&[&EncryptionKey::identity()]));
    }
    let (flag, api_version, kind) = if release.has_stable_encryption_config() {
        ("encryption-provider-config", "apiserver.config.k8s.io/v1", "EncryptionConfiguration")
    } else {
        ("experimental-encryption-provider-config", "v1", "EncryptionConfig")
    };
    let config = json!({
        "apiVersion": api_version,
        "kind": kind,
        "resources": [{ "resources": store.encrypted_resources, "providers": providers }],
    });
    setup.file_flag(flag, ENCRYPTION_PATH, Output { private: true, ..yaml_file(&config) });
}

fn authorization(setup: &mut Setup<'_>, settings: &mut Settings) {
    let release = setup.cluster.kubernetes;
    setup.flag("authorization-mode", if release.has_node_authorizer() { "Node,RBAC" } else { "RBAC" });
    // The apiserver refuses both at once.
    if settings.args.contains_key("authorization-config") {
        setup.flags.remove("authorization-mode");
    }
    if !release.has_rbac_v1() && !release.has_rbac_v1beta1() {
        add_to_list(setup, settings, "runtime-config", &["rbac.authorization.k8s.io/v1alpha1=true"]);
    }

    if release.has_default_admission_plugins() {
        let disabled = settings.args.get("disable-admission-plugins");
        let is_disabled = disabled.is_some_and(|lists| lists.concat().contains("NodeRestriction"));
        let ours: &[&str] = if is_disabled { &[] } else { &["NodeRestriction"] };
        add_to_list(setup, settings, "enable-admission-plugins", ours);
        return;
    }
    // These releases run exactly this list, in this order.
    let plugins = [
        ("NamespaceLifecycle", true),
        ("LimitRanger", true),
        ("ServiceAccount", true),
        ("DefaultStorageClass", true),
        ("DefaultTolerationSeconds", release.has_default_toleration_plugin()),
        ("NodeRestriction", release.has_node_authorizer()),
        ("ResourceQuota", true),
    ];
    let existing = plugins.into_iter().filter(|(_, exists)| *exists).map(|(name, _)| name);
    setup.flag("admission-control", joined(existing));
}

/// The user's items join ours. Replacing them would drop ours without a word.
fn add_to_list(setup: &mut Setup<'_>, settings: &mut Settings, flag: &str, ours: &[&str]) {
    let theirs = settings.args.remove(flag).unwrap_or_default();
    let theirs: Vec<&str> =
        theirs.iter().flat_map(|list| list.split(',')).filter(|item| !item.is_empty()).collect();
    setup.flag(flag, joined(ours.iter().filter(|item| !theirs.contains(item)).chain(&theirs)));
}
