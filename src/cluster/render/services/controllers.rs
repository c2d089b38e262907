//! kube-controller-manager and kube-scheduler.

use serde_json::json;

use super::authentication::signing_key;
use super::{Probe, Service};
use crate::cluster::keys::Authority;
use crate::cluster::pki::Leaf;
use crate::cluster::render::setup::Setup;
use crate::cluster::render::{Output, systemd};
use crate::cluster::spec::{CaKeys, Install, Plugin, Settings};
use crate::release::{Kubernetes, Program};

pub const CONTROLLER_MANAGER: &Service = &Service {
    runs_on: |on| on.host.runs(Program::ControllerManager),
    programs: &["kube-controller-manager"],
    configure: controller_manager,
    unit: |setup| systemd::daemon(setup, "Kubernetes controller manager", "kube-apiserver.service"),
    health: |setup, settings| health(setup, settings, Kubernetes::controller_manager_has_secure_port, 10257),
    ..Service::kubernetes(Program::ControllerManager)
};

pub const SCHEDULER: &Service = &Service {
    runs_on: |on| on.host.runs(Program::Scheduler),
    programs: &["kube-scheduler"],
    configure: scheduler,
    unit: |setup| systemd::daemon(setup, "Kubernetes scheduler", "kube-apiserver.service"),
    health: |setup, settings| health(setup, settings, Kubernetes::scheduler_has_secure_port, 10259),
    ..Service::kubernetes(Program::Scheduler)
};

fn health(
    setup: &Setup<'_>,
    settings: &Settings,
    has_secure_port: fn(Kubernetes) -> bool,
    port: u16,
) -> Probe {
    let is_moved = ["secure-port", "bind-address"].iter().any(|flag| settings.args.contains_key(*flag));
    match setup.cluster.install {
        _ if has_secure_port(setup.cluster.kubernetes) && !is_moved => Probe::Local { port, is_tls: true },
        Install::Systemd => Probe::UnitRuns,
        Install::Kubeadm => Probe::ContainerRuns,
    }
}

fn controller_manager(setup: &mut Setup<'_>, _: &mut Settings) {
    let cluster = setup.cluster;
    let release = cluster.kubernetes;
    let has_secure_port = release.controller_manager_has_secure_port();
    common(setup, "controller-manager", &Leaf::CONTROLLER_MANAGER, has_secure_port);
    if has_secure_port {
        setup.trust_flag("client-ca-file", Authority::Cluster);
        setup.trust_flag("requestheader-client-ca-file", Authority::FrontProxy);
    }
    setup.flag("cluster-name", &cluster.name);
    // The bridge's slices are the spec's, and a Node must not claim another.
    setup.flag("allocate-node-cidrs", cluster.plugin != Plugin::Bridge);
    setup.flag("cluster-cidr", cluster.network.pod_ranges());
    setup.flag("service-cluster-ip-range", cluster.network.service_ranges());
    setup.trust_flag("root-ca-file", Authority::Cluster);
    let key = signing_key(setup);
    setup.flag("service-account-private-key-file", key);
    if release.has_component_roles() {
        // Its own identity has few rights; each controller acts as a service account with its own role.
        setup.flag("use-service-account-credentials", true);
        setup.flag("controllers", "*,bootstrapsigner,tokencleaner");
    }
    certificate_signer(setup);
}

fn certificate_signer(setup: &mut Setup<'_>) {
    let (keyset, stem) = (&setup.store.ca, Authority::Cluster.stem());
    if setup.cluster.pki.ca_keys == CaKeys::StoreOnly {
        setup.flag("cluster-signing-cert-file", "");
        setup.flag("cluster-signing-key-file", "");
        return;
    }
    setup.file_flag("cluster-signing-key-file", &format!("{stem}.key"), Output::private(&keyset.active.key));
    // The signer refuses a file with two certificates, which is what ca.crt is during a rotation.
    let path = if keyset.others.is_empty() { format!("{stem}.crt") } else { format!("{stem}-signer.crt") };
    setup.file_flag("cluster-signing-cert-file", &path, Output::public(&keyset.active.cert));
}

fn scheduler(setup: &mut Setup<'_>, settings: &mut Settings) {
    const CONFIG_PATH: &str = "/etc/kubernetes/scheduler.yaml";
    let has_secure_port = setup.cluster.kubernetes.scheduler_has_secure_port();
    let kubeconfig = common(setup, "scheduler", &Leaf::SCHEDULER, has_secure_port);
    if !settings.config.is_empty() {
        setup.flag("config", CONFIG_PATH);
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": { "kubeconfig": kubeconfig },
        });
        setup.configure(CONFIG_PATH, config);
    }
}

/// Returns the kubeconfig's path.
fn common(setup: &mut Setup<'_>, name: &str, leaf: &Leaf, has_secure_port: bool) -> String {
    let cluster = setup.cluster;
    let (release, is_kubeadm) = (cluster.kubernetes, cluster.install == Install::Kubeadm);
    // Their own host's apiserver is never older than they are, which the endpoint cannot promise during an upgrade.
    let dials_local = !is_kubeadm || release.kubeadm_dials_local_apiserver();
    let server =
        if dials_local { format!("https://{}", cluster.api_socket(setup.host)) } else { cluster.api_url() };
    let kubeconfig = setup.kubeconfig(name, &server, leaf);
    setup.flag("kubeconfig", &kubeconfig);
    setup.flag("leader-elect", true);
    if has_secure_port {
        setup.flag("bind-address", "127.0.0.1");
        setup.flag("authentication-kubeconfig", &kubeconfig);
        setup.flag("authorization-kubeconfig", &kubeconfig);
    }
    let is_probed = is_kubeadm && release.kubeadm_probes_insecure_ports();
    if release.controllers_have_insecure_port() && !is_probed {
        setup.flag("port", 0);
    }
    // The oldest releases take port 0 to mean any free port.
    if !has_secure_port || is_probed {
        setup.flag("address", "127.0.0.1");
    }
    kubeconfig
}
