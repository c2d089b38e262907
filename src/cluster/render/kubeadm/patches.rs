//! What one host needs that the shared config cannot say.

use serde_json::{Value, json};

use super::{PATCHES, mounts};
use crate::base::quote;
use crate::cluster::render::services::SCHEDULER;
use crate::cluster::render::setup::{Setup, yaml_file};
use crate::cluster::render::{Output, objects};
use crate::cluster::spec::{Cluster, Host, Install, Role, Settings};
use crate::release::Program;

/// Whether kubeadm must be pointed at this host's patches.
pub fn has_patches(cluster: &Cluster, host: &Host) -> bool {
    let moves = |program| host.runs(program) && moves_probes(cluster, host, program);
    cluster.install == Install::Kubeadm
        && (host.has_kubeadm_patches() || patches_dns(cluster, host) || Program::ALL.into_iter().any(moves))
}

/// On every control plane, since the last one of an upgrade installs CoreDNS again.
fn patches_dns(cluster: &Cluster, host: &Host) -> bool {
    host.has(Role::ControlPlane) && cluster.spreads_dns() && cluster.kubernetes.kubeadm_patches_coredns()
}

pub fn for_dns(cluster: &Cluster, host: &Host) -> Option<(String, Output)> {
    let patch = json!({ "spec": { "template": { "spec": { "affinity": objects::dns_apart(true) } } } });
    patches_dns(cluster, host)
        .then(|| (format!("{PATCHES}/corednsdeployment+strategic.yaml"), yaml_file(&patch)))
}

/// kubeadm aims its probes at the usual port and the shared address, and the kubelet kills a pod that fails them.
fn moves_probes(cluster: &Cluster, host: &Host, program: Program) -> bool {
    let sets = |settings: Option<&Settings>, flag| settings.is_some_and(|set| set.args.contains_key(flag));
    let (shared, own) = (cluster.settings.get(&program), host.settings.get(&program));
    matches!(program, Program::ControllerManager | Program::Scheduler)
        && cluster.kubernetes.kubeadm_patches_pods()
        && (sets(shared, "secure-port") || sets(own, "secure-port") || sets(own, "bind-address"))
}

pub fn kubelet_path() -> String {
    format!("{PATCHES}/kubeletconfiguration+merge.yaml")
}

/// The path and content of the patch from the shared settings to this service, if it needs one.
pub fn file(setup: &Setup<'_>) -> Option<(String, Output)> {
    let (inputs, host, program) = (setup.inputs(), setup.host, setup.service.program()?);
    let own = host.settings.get(&program);
    if program == Program::Kubelet {
        let config = own.map(|own| own.config.clone()).filter(|config| !config.is_empty())?;
        return Some((kubelet_path(), yaml_file(&config.into())));
    }
    let moves_probes = moves_probes(inputs.cluster, host, program);
    if own.is_none_or(|own| own.args.is_empty()) && !moves_probes {
        return None;
    }
    let mut patch = pod(setup, &Setup::shared(inputs, host, setup.service));
    if moves_probes {
        aim_probes(&mut patch["spec"]["containers"][0], setup);
    }
    Some((format!("{PATCHES}/{program}+strategic.yaml"), yaml_file(&patch)))
}

/// Replaces the whole command, because appending a list flag would add to the shared value instead of replacing it.
fn pod(own: &Setup<'_>, shared: &Setup<'_>) -> Value {
    let arguments = own.arguments().map(|argument| quote::container_argument(&argument));
    let command: Vec<String> = [own.service.name.to_owned()].into_iter().chain(arguments).collect();
    let mut patch = json!({ "spec": { "containers": [{ "name": own.service.name, "command": command }] } });

    // A file that only the shared flags name may not be on this host, and its mount would keep the pod from starting.
    let (own, shared) = (mounts::of(own), mounts::of(shared));
    let added = own.difference(&shared).map(mounts::Mount::as_volume_and_mount);
    let removed = shared.iter().filter(|mount| own.iter().all(|kept| kept.path != mount.path)).map(|mount| {
        (
            json!({ "name": mount.name(), "$patch": "delete" }),
            json!({ "mountPath": mount.path, "$patch": "delete" }),
        )
    });
    let (volumes, volume_mounts): (Vec<Value>, Vec<Value>) = added.chain(removed).unzip();
    if !volumes.is_empty() {
        patch["spec"]["volumes"] = volumes.into();
        patch["spec"]["containers"][0]["volumeMounts"] = volume_mounts.into();
    }
    patch
}

fn aim_probes(container: &mut Value, setup: &Setup<'_>) {
    // An empty host is the node's address.
    let host =
        setup.value("bind-address").filter(|address| !matches!(*address, "0.0.0.0" | "::")).unwrap_or("");
    let port = setup.value("secure-port").and_then(|port| port.parse::<u16>().ok());
    let usual_port = if setup.service == SCHEDULER { 10259 } else { 10257 };
    // Whole, because only newer releases give the scheduler a readiness probe to merge with.
    let request =
        json!({ "host": host, "port": port.unwrap_or(usual_port), "path": "/healthz", "scheme": "HTTPS" });
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        container[probe] = if port == Some(0) { Value::Null } else { json!({ "httpGet": request }) };
    }
}
