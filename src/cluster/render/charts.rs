//! The network plugins that Helm installs: values that agree with the cluster, and the commands.

use serde_json::{Value, json};

use crate::cluster::spec::{Cluster, Plugin};

pub struct Chart {
    pub plugin: Plugin,
    pub values: Value,
    repository: &'static str,
    name: &'static str,
    namespace: &'static str,
    /// What its nodes must let in from each other: the protocol and port, and what for.
    pub ports: &'static [(&'static str, &'static str)],
}

impl Chart {
    pub fn of(cluster: &Cluster) -> Option<Self> {
        let plugin = cluster.plugin;
        // The hardened profile lets privileged pods into kube-system alone.
        let (name, namespace) = (plugin.name(), "kube-system");
        Some(match plugin {
            Plugin::None | Plugin::Bridge => return None,
            Plugin::Flannel => {
                let (repository, ports) = ("https://flannel-io.github.io/flannel/", &[("UDP 8472", "VXLAN")]);
                Self { plugin, values: flannel(cluster), repository, name, namespace, ports }
            }
            Plugin::Calico => Self {
                plugin,
                values: calico(cluster),
                repository: "https://docs.tigera.io/calico/charts",
                name: "tigera-operator",
                namespace: "tigera-operator",
                ports: &[("UDP 4789", "VXLAN"), ("TCP 5473", "Typha")],
            },
            Plugin::Cilium => {
                let ports = &[("UDP 8472", "VXLAN"), ("TCP 4240", "health checks")];
                Self {
                    plugin,
                    values: cilium(cluster),
                    repository: "https://helm.cilium.io/",
                    name,
                    namespace,
                    ports,
                }
            }
        })
    }

    /// In the output folder.
    pub fn path(&self) -> String {
        format!("network/{}-values.yaml", self.plugin)
    }

    /// Prints the images that the chart names. Calico's operator pulls more.
    pub fn listing_images(&self) -> String {
        format!(
            "helm template {} --repo {} --values {} | grep image:",
            self.name,
            self.repository,
            self.path()
        )
    }

    /// To run in the output folder.
    pub fn commands(&self) -> Vec<String> {
        let Self { plugin, repository, name, namespace, .. } = self;
        let (admin, path) = ("--kubeconfig users/admin.conf", self.path());
        let mut commands = Vec::new();
        if *namespace != "kube-system" {
            commands.push(format!("kubectl {admin} create namespace {namespace}"));
            commands.push(format!(
                "kubectl {admin} label namespace {namespace} pod-security.kubernetes.io/enforce=privileged"
            ));
        }
        if *plugin == Plugin::Calico {
            // From 3.32 on they are a chart of their own, too large for `helm install`.
            commands.push(format!(
                "helm template crds crd.projectcalico.org.v1 --repo {repository} | kubectl {admin} apply --server-side -f -"
            ));
        }
        commands.push(format!(
            "helm {admin} upgrade --install {plugin} {name} --repo {repository} --namespace {namespace} --values {path}"
        ));
        commands
    }
}

/// The pod range of one family, or nothing.
fn pod_range(cluster: &Cluster, is_ipv6: bool) -> String {
    let range = cluster.network.pods.iter().find(|range| range.addr().is_ipv6() == is_ipv6);
    range.map(ToString::to_string).unwrap_or_default()
}

fn flannel(cluster: &Cluster) -> Value {
    json!({ "podCidr": pod_range(cluster, false), "podCidrv6": pod_range(cluster, true), "flannel": { "backend": "vxlan" } })
}

fn calico(cluster: &Cluster) -> Value {
    let pool = |range| json!({ "cidr": range, "encapsulation": "VXLAN", "natOutgoing": "Enabled" });
    let mut network =
        json!({ "bgp": "Disabled", "ipPools": cluster.network.pods.iter().map(pool).collect::<Value>() });
    for range in &cluster.network.pods {
        // By itself it takes the first address that it finds, which may be the floating one.
        let field =
            if range.addr().is_ipv6() { "nodeAddressAutodetectionV6" } else { "nodeAddressAutodetectionV4" };
        network[field] = json!({ "kubernetes": "NodeInternalIP" });
    }
    let mut values = json!({ "installation": { "cni": { "type": "Calico" }, "calicoNetwork": network } });
    if !cluster.has_proxy {
        values["installation"]["calicoNetwork"]["linuxDataplane"] = json!("BPF");
        let endpoint = &cluster.endpoint;
        values["kubernetesServiceEndpoint"] =
            json!({ "host": endpoint.host.to_string(), "port": endpoint.port.to_string() });
    }
    values
}

fn cilium(cluster: &Cluster) -> Value {
    json!({
        // Each node's slice is then the controller manager's.
        "ipam": { "mode": "kubernetes" },
        "ipv4": { "enabled": !pod_range(cluster, false).is_empty() },
        "ipv6": { "enabled": cluster.network.has_ipv6() },
        "underlayProtocol": if pod_range(cluster, false).is_empty() { "ipv6" } else { "ipv4" },
        "kubeProxyReplacement": !cluster.has_proxy,
        "k8sServiceHost": cluster.endpoint.host.to_string(),
        "k8sServicePort": cluster.endpoint.port,
        "operator": { "replicas": cluster.nodes().take(2).count() },
        "hubble": { "peerService": { "clusterDomain": cluster.network.dns_domain } },
    })
}
