//! kubelet.

use serde_json::json;

use super::{Binary, Necessity, Probe, Publisher, Service, system};
use crate::cluster::keys::Authority;
use crate::cluster::pki::{Holder, Leaf};
use crate::cluster::render::registration::{LABELS_FLAG, TAINTS_FIELD, TAINTS_FLAG};
use crate::cluster::render::setup::{Setup, joined};
use crate::cluster::render::systemd;
use crate::cluster::spec::{Install, Role, Settings, kubelet_may_set};
use crate::release::{Etcd, Program};

pub const KUBELET: &Service = &Service {
    runs_on: |on| on.host.runs(Program::Kubelet),
    programs: &["kubelet"],
    binaries,
    configure,
    unit: |setup| {
        systemd::daemon(setup, "Kubernetes node agent", "containerd.service crio.service docker.service")
    },
    health,
    ..Service::kubernetes(Program::Kubelet)
};

pub const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
const CONTAINERD: &str = "unix:///run/containerd/containerd.sock";

/// It has a release for each minor release of Kubernetes.
const CRI_TOOLS: &Publisher = &Publisher {
    folder: "https://github.com/kubernetes-sigs/cri-tools/releases/download/v{line}.0",
    file: "{name}-v{line}.0-linux-{arch}.tar.gz",
    checksum: "{file}.sha256",
    member: Some("{name}"),
};

fn binaries(service: &Service, &Holder { cluster, host, .. }: &Holder<'_>, _: Etcd) -> Vec<Binary> {
    let mut binaries = vec![service.kubernetes_binary("kubelet", cluster)];
    if cluster.install == Install::Kubeadm {
        binaries.push(service.kubernetes_binary("kubeadm", cluster));
        // Newer releases of kubeadm do without it, but the steps restart static pods with it.
        if host.has(Role::ControlPlane) || cluster.kubernetes.kubeadm_runs_crictl() {
            let crictl = service.binary("crictl", cluster.kubernetes, CRI_TOOLS);
            binaries.push(Binary { necessity: Necessity::AnyVersion, ..crictl });
        }
    }
    binaries
}

fn health(_: &Setup<'_>, settings: &Settings) -> Probe {
    let sets = |flag, field| settings.args.contains_key(flag) || settings.config.contains_key(field);
    let is_moved = sets("healthz-port", "healthzPort") || sets("healthz-bind-address", "healthzBindAddress");
    if is_moved { Probe::UnitRuns } else { Probe::Local { port: 10248, is_tls: false } }
}

fn configure(setup: &mut Setup<'_>, _: &mut Settings) {
    let (cluster, host) = (setup.cluster, setup.host);
    let release = cluster.kubernetes;
    let kubeconfig = setup.kubeconfig("kubelet", &cluster.api_url(), &Leaf::KUBELET_CLIENT);
    setup.flag("kubeconfig", kubeconfig);
    if release.kubelet_needs_api_servers() {
        setup.flag("api-servers", cluster.api_url());
    }
    setup.flag("hostname-override", &host.name);
    setup.flag("node-ip", joined(&host.node_addresses));
    if release.kubelet_needs_allow_privileged() {
        setup.flag("allow-privileged", true);
    }
    // The steps add the others once the Node is there.
    let labels = host.labels.iter().filter(|(key, _)| kubelet_may_set(key, release));
    let labels = joined(labels.map(|(key, value)| format!("{key}={value}")));
    if !labels.is_empty() {
        setup.flag(LABELS_FLAG, labels);
    }

    let (ca, serving) = (setup.trust(Authority::Cluster), setup.pair(&Leaf::KUBELET_SERVER));
    if release.kubelet_has_config_file() {
        kubelet_config(setup, &ca, serving);
    } else {
        kubelet_flags(setup, &ca, serving);
    }
    runtime(setup);
    match cluster.install {
        // kubeadm finds the real name servers by itself.
        Install::Systemd if cluster.prepares_hosts => {
            setup.configure(KUBELET_CONFIG, json!({ "resolvConf": system::RESOLV_CONF }))
        }
        Install::Kubeadm if cluster.programs.is_some() => systemd::in_place_of_kubelet_package(setup),
        _ => {}
    }
    if !host.taints.is_empty() && release.kubelet_config_has_taints() {
        setup.configure(KUBELET_CONFIG, json!({ TAINTS_FIELD: host.taints }));
    } else if !host.taints.is_empty() {
        setup.flag(TAINTS_FLAG, joined(&host.taints));
    }
}

fn kubelet_config(setup: &mut Setup<'_>, ca: &str, (cert, key): (String, String)) {
    let network = &setup.cluster.network;
    setup.flag("config", KUBELET_CONFIG);
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": { "enabled": false },
            "webhook": { "enabled": true },
            "x509": { "clientCAFile": ca },
        },
        "authorization": { "mode": "Webhook" },
        "readOnlyPort": 0,
        "tlsCertFile": cert,
        "tlsPrivateKeyFile": key,
        "clusterDNS": [network.cluster_dns],
        "clusterDomain": network.dns_domain,
    });
    setup.configure(KUBELET_CONFIG, config);
}

/// Without a config file, the defaults are open to anyone.
fn kubelet_flags(setup: &mut Setup<'_>, ca: &str, (cert, key): (String, String)) {
    let network = &setup.cluster.network;
    setup.flag("anonymous-auth", false);
    setup.flag("authentication-token-webhook", true);
    setup.flag("client-ca-file", ca);
    setup.flag("authorization-mode", "Webhook");
    setup.flag("read-only-port", 0);
    setup.flag("tls-cert-file", cert);
    setup.flag("tls-private-key-file", key);
    setup.flag("cluster-dns", network.cluster_dns);
    setup.flag("cluster-domain", &network.dns_domain);
}

fn runtime(setup: &mut Setup<'_>) {
    let release = setup.cluster.kubernetes;
    if release.kubelet_has_cadvisor_port() {
        setup.flag("cadvisor-port", 0);
    }
    if !release.kubelet_suits_containerd() {
        setup.flag("network-plugin", "cni");
        return;
    }
    setup.configure(KUBELET_CONFIG, json!({ "cgroupDriver": "systemd" }));
    if release.kubelet_has_dockershim() {
        setup.flag("container-runtime", "remote");
    }
    if release.kubelet_config_has_runtime_endpoint() {
        setup.configure(KUBELET_CONFIG, json!({ "containerRuntimeEndpoint": CONTAINERD }));
    } else {
        setup.flag("container-runtime-endpoint", CONTAINERD);
    }
}

/// The runtime's socket, once the user's settings are applied.
pub fn runtime_endpoint<'a>(kubelet: &'a Setup<'_>) -> &'a str {
    let field = || kubelet.config.as_ref()?.1.get("containerRuntimeEndpoint")?.as_str();
    kubelet.value("container-runtime-endpoint").or_else(field).unwrap_or(CONTAINERD)
}
