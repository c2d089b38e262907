//! kube-proxy.

use serde_json::json;

use super::Service;
use crate::cluster::pki::Leaf;
use crate::cluster::render::{Setup, systemd};
use crate::cluster::spec::{Plugin, Settings};
use crate::release::Program;

pub const PROXY: &Service = &Service {
    runs_on: |on| Leaf::PROXY.is_held_by(on),
    programs: &["kube-proxy"],
    configure,
    unit: |setup| systemd::daemon(setup, "Kubernetes service proxy", ""),
    ..Service::kubernetes(Program::Proxy)
};

const PROXY_CONFIG: &str = "/var/lib/kube-proxy/config.yaml";

fn configure(setup: &mut Setup<'_>, _: &mut Settings) {
    let (cluster, host) = (setup.cluster, setup.host);
    let kubeconfig = setup.kubeconfig("kube-proxy", &cluster.api_url(), &Leaf::PROXY);
    setup.flag("hostname-override", &host.name);
    if !cluster.kubernetes.proxy_has_config_file() {
        setup.flag("kubeconfig", kubeconfig);
        setup.flag("cluster-cidr", cluster.network.pod_ranges());
        return;
    }
    setup.flag("config", PROXY_CONFIG);
    let config = json!({
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": { "kubeconfig": kubeconfig },
        "clusterCIDR": cluster.network.pod_ranges(),
    });
    setup.configure(PROXY_CONFIG, config);
    // A new default in a later release would leave the old rules behind, and surprise the plugin.
    if cluster.plugin != Plugin::None {
        setup.configure(PROXY_CONFIG, json!({ "mode": "iptables" }));
    }
    // Older releases take the address family from this.
    if host.address.is_ipv6() {
        setup.configure(PROXY_CONFIG, json!({ "bindAddress": "::" }));
    }
}
