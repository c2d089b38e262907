//! CoreDNS, for the systemd install. kubeadm brings its own.

use serde_json::{Value, json};

use super::rbac::{self, Subject};
use crate::cluster::spec::{Cluster, Install};
use crate::cluster::templates;

const ROLE: &str = "system:coredns";

pub fn objects(cluster: &Cluster) -> Vec<Value> {
    let release = cluster.kubernetes;
    let read = |group, resources: &[&str]| json!({ "apiGroups": [group], "resources": resources, "verbs": ["list", "watch"] });
    let mut rules = vec![read("", &["endpoints", "services", "pods", "namespaces"])];
    if release.has_endpoint_slices() {
        rules.push(read("discovery.k8s.io", &["endpointslices"]));
    }
    let corefile = templates::render("corefile", &json!({ "domain": cluster.network.dns_domain }));
    vec![
        json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata("coredns") }),
        rbac::cluster_role(release, ROLE, rules.into()),
        rbac::binding(release, ROLE, None, ROLE, &[Subject::ServiceAccount("coredns")]),
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata("coredns"), "data": { "Corefile": corefile } }),
        deployment(cluster),
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": metadata("kube-dns"),
            "spec": { "clusterIP": cluster.network.dns_service(), "selector": labels(), "ports": ports("port") },
        }),
    ]
}

/// `field` holds each one's number.
fn ports(field: &str) -> Value {
    let ports = [("dns", 53, "UDP"), ("dns-tcp", 53, "TCP"), ("metrics", 9153, "TCP")];
    json!(ports.map(|(name, port, protocol)| json!({ "name": name, field: port, "protocol": protocol })))
}

fn labels() -> Value {
    json!({ "k8s-app": "kube-dns" })
}

fn metadata(name: &str) -> Value {
    json!({ "name": name, "namespace": "kube-system", "labels": labels() })
}

fn deployment(cluster: &Cluster) -> Value {
    let release = cluster.kubernetes;
    let mut pod = json!({
        "serviceAccountName": "coredns",
        "dnsPolicy": "Default",
        "containers": [container(cluster)],
        "volumes": [{ "name": "config", "configMap": { "name": "coredns" } }],
    });
    if release.has_taint_fields() {
        let tolerate = |key: &str| json!({ "key": key, "operator": "Exists" });
        pod["tolerations"] = json!([tolerate("CriticalAddonsOnly"), tolerate(release.control_plane_role())]);
        pod["affinity"] = apart(cluster.spreads_dns());
    }
    if release.has_priority_classes() {
        pod["priorityClassName"] = json!("system-cluster-critical");
    }
    if release.has_seccomp_field() {
        pod["securityContext"] = json!({ "seccompProfile": { "type": "RuntimeDefault" } });
    }
    let mut deployment = json!({
        "apiVersion": if release.has_apps_v1() { "apps/v1" } else { "extensions/v1beta1" },
        "kind": "Deployment",
        "metadata": metadata("coredns"),
        "spec": {
            "replicas": cluster.nodes().take(2).count(),
            "selector": { "matchLabels": labels() },
            "template": { "metadata": { "labels": labels() }, "spec": pod },
        },
    });
    if cluster.spreads_dns() {
        // With two nodes, a third pod has nowhere to go.
        deployment["spec"]["strategy"] = json!({ "rollingUpdate": { "maxUnavailable": 1 } });
    }
    deployment
}

/// A mere preference puts both pods on the node that is ready first.
pub fn apart(is_required: bool) -> Value {
    let term =
        json!({ "labelSelector": { "matchLabels": labels() }, "topologyKey": "kubernetes.io/hostname" });
    let rule = if is_required {
        json!({ "requiredDuringSchedulingIgnoredDuringExecution": [term] })
    } else {
        json!({ "preferredDuringSchedulingIgnoredDuringExecution": [{ "weight": 100, "podAffinityTerm": term }] })
    };
    json!({ "podAntiAffinity": rule })
}

/// In a registry of the user's, both installers look for it under kubeadm's name.
pub fn image(cluster: &Cluster) -> String {
    let (release, registry) = (cluster.kubernetes, &cluster.registry);
    let version = match cluster.install {
        Install::Kubeadm => release.kubeadm_pairing().coredns.unwrap_or(release.default_coredns()),
        Install::Systemd => release.default_coredns(),
    };
    match (&cluster.dns_image, &registry.images) {
        (Some(stated), _) => stated.clone(),
        (_, None) if cluster.install == Install::Systemd => format!("coredns/coredns:{version}"),
        _ if !release.kubeadm_nests_coredns() => registry.image(release, "coredns", &version.to_string()),
        (_, Some(own)) if own != release.default_registry() => {
            registry.image(release, "coredns", &format!("v{version}"))
        }
        _ => registry.image(release, "coredns/coredns", &format!("v{version}")),
    }
}

fn container(cluster: &Cluster) -> Value {
    json!({
        "name": "coredns",
        "image": image(cluster),
        "args": ["-conf", "/etc/coredns/Corefile"],
        "ports": ports("containerPort"),
        "resources": { "requests": { "cpu": "100m", "memory": "70Mi" }, "limits": { "memory": "170Mi" } },
        "livenessProbe": { "httpGet": { "path": "/health", "port": 8080 }, "initialDelaySeconds": 60, "failureThreshold": 5 },
        "readinessProbe": { "httpGet": { "path": "/ready", "port": 8181 } },
        "securityContext": { "readOnlyRootFilesystem": true, "capabilities": { "add": ["NET_BIND_SERVICE"], "drop": ["ALL"] } },
        "volumeMounts": [{ "name": "config", "mountPath": "/etc/coredns", "readOnly": true }],
    })
}
