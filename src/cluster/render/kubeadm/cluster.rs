//! The documents that kubeadm shares among all hosts.

use serde_json::{Value, json};

use super::{api_version, extra_args, mounts};
use crate::base::quote;
use crate::cluster::keys::Authority;
use crate::cluster::pki::Leaf;
use crate::cluster::render::Inputs;
use crate::cluster::render::registration::TAINTS_FIELD;
use crate::cluster::render::services::{APISERVER, CONTROLLER_MANAGER, KUBELET, PROXY, SCHEDULER, Service};
use crate::cluster::render::setup::Setup;
use crate::cluster::spec::{Host, Role};

/// kubeadm derives these from fields of its config, some of them host by host.
const DERIVED_FLAGS: [&str; 8] = [
    "advertise-address",
    "secure-port",
    "etcd-servers",
    "etcd-cafile",
    "etcd-certfile",
    "etcd-keyfile",
    "service-cluster-ip-range",
    "cluster-cidr",
];

/// The Cluster, Kubelet and KubeProxy configuration.
pub fn documents<'a>(inputs: Inputs<'a>, setup: impl Fn(&'static Service) -> Setup<'a>) -> Vec<Value> {
    let mut documents = vec![cluster_configuration(inputs, &setup)];
    if let Some((_, mut kubelet)) = setup(KUBELET).config {
        kubelet.shift_remove(TAINTS_FIELD);
        documents.push(kubelet.into());
    }
    if let Some((_, mut proxy)) = setup(PROXY).config.filter(|_| inputs.cluster.has_proxy) {
        // Its pods get a kubeconfig from kubeadm.
        let connection = proxy.get_mut("clientConnection").and_then(Value::as_object_mut);
        if connection.is_some_and(|fields| fields.shift_remove("kubeconfig").is_some() && fields.is_empty()) {
            proxy.shift_remove("clientConnection");
        }
        documents.push(proxy.into());
    }
    documents
}

fn cluster_configuration<'a>(inputs: Inputs<'a>, setup: &impl Fn(&'static Service) -> Setup<'a>) -> Value {
    let cluster = inputs.cluster;
    let (release, client) = (cluster.kubernetes, Leaf::APISERVER_TO_ETCD.stem());
    let mut document = json!({
        "apiVersion": api_version(release),
        "kind": "ClusterConfiguration",
        "clusterName": cluster.name,
        "kubernetesVersion": format!("v{release}"),
        "controlPlaneEndpoint": cluster.endpoint.to_string(),
        "networking": {
            "dnsDomain": cluster.network.dns_domain,
            "podSubnet": cluster.network.pod_ranges(),
            "serviceSubnet": cluster.network.service_ranges(),
        },
        "etcd": { "external": {
            "endpoints": cluster.hosts_with(Role::Etcd).map(Host::etcd_client_url).collect::<Vec<_>>(),
            "caFile": format!("{}.crt", Authority::Etcd.stem()),
            "certFile": format!("{client}.crt"),
            "keyFile": format!("{client}.key"),
        } },
        "apiServer": component(&setup(APISERVER)),
        "controllerManager": component(&setup(CONTROLLER_MANAGER)),
        "scheduler": component(&setup(SCHEDULER)),
    });
    if let Some(repository) = &cluster.registry.images {
        document["imageRepository"] = json!(repository);
    }
    if !cluster.extra_sans.is_empty() {
        document["apiServer"]["certSANs"] = cluster.extra_sans.iter().map(ToString::to_string).collect();
    }
    if release.kubeadm_lists_args() {
        document["encryptionAlgorithm"] = json!(cluster.pki.key.name().to_uppercase());
        for (addon, is_wanted) in [("proxy", cluster.has_proxy), ("dns", cluster.has_dns)] {
            if !is_wanted {
                document[addon] = json!({ "disabled": true });
            }
        }
    }
    document
}

fn component(setup: &Setup<'_>) -> Value {
    // The other components' secure ports are the user's to set.
    let is_derived =
        |name: &str| DERIVED_FLAGS.contains(&name) && (name != "secure-port" || setup.service == APISERVER);
    let pairs = setup.pairs().filter(|(name, _)| !is_derived(name));
    let pairs = pairs.map(|(name, value)| (name, quote::container_argument(value)));
    let mut component = json!({ "extraArgs": extra_args(setup.cluster.kubernetes, pairs) });
    let volumes: Vec<Value> = mounts::of(setup).iter().map(mounts::Mount::as_extra_volume).collect();
    if !volumes.is_empty() {
        component["extraVolumes"] = volumes.into();
    }
    component
}
