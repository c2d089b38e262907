//! The steps of a cluster's first start.

use super::action::{Action, ApiAction, KubeadmAction};
use super::{Lack, Marking, Order, Step, Steps, WHOLE_HOST, kubeadm, pod_network, supplied, units};
use crate::cluster::lock::LockedCluster;
use crate::cluster::render::pool::Machine;
use crate::cluster::render::services::{CONTROL_PLANE, ETCD, NODE, Start};
use crate::cluster::render::{Chart, Installed, Rendered};
use crate::cluster::spec::{Cluster, Host, Install};

/// On bare hosts.
pub fn install(cluster: &Cluster, locked: &LockedCluster, rendered: &Rendered) -> Vec<Step> {
    let lack = |host: &Host| (host.name.clone(), Lack::of(cluster, locked.etcd.version, host, |_| true));
    supplied(cluster, &cluster.hosts.iter().map(lack).collect(), on_ready_hosts(cluster, locked, rendered))
}

/// On hosts that have their packages, programs and images.
pub fn on_ready_hosts(cluster: &Cluster, locked: &LockedCluster, rendered: &Rendered) -> Vec<Step> {
    let mut steps = Steps::default();
    let copy = |host| Step::on(host, "Copy each host's files").copy([WHOLE_HOST.to_owned()]).together();
    steps.extend(cluster.hosts.iter().map(|host| copy(&host.name).run(Action::ReloadUnits)));
    steps.extend(start_services(rendered, Start::BeforeEtcd));
    let note = "No member is healthy until most of them run, so start them all before the check.";
    for (host, etcd) in rendered.by_host(&[ETCD]) {
        steps.push(Step::on(host, "Start etcd").note(note).together().systemctl("enable --now", &etcd));
    }
    steps.extend(check_etcd(rendered));
    steps.extend(start_services(rendered, Start::BeforeControlPlane));
    steps.extend(cluster.has_balancer().then(units::start_load_balancer));
    match cluster.install {
        Install::Systemd => {
            let start = |(host, units): (&str, Vec<&Installed>), title| {
                Step::on(host, title).together().systemctl("enable --now", &units).check_health(&units)
            };
            steps.extend(rendered.by_host(&CONTROL_PLANE).map(|on| start(on, "Start the control plane")));
            steps.push(units::apply_objects());
            let start_node = |on| start(on, "Start the nodes").check(units::node_reaches_api(cluster));
            steps.extend(rendered.by_host(&NODE).map(start_node));
        }
        Install::Kubeadm => {
            for host in Order::NodesStarting(locked).of(cluster) {
                steps.push(kubeadm::enrol(cluster, locked, rendered, host, false));
                // The others need a role from there to join.
                steps.extend((host.name == locked.first_control_plane).then(units::apply_objects));
            }
        }
    }
    steps.extend(start_services(rendered, Start::AfterNodes));
    steps.extend(Marking::of_new(cluster, &cluster.hosts).step());
    let checks = [ApiAction::ReachNode(locked.first_control_plane.clone()), ApiAction::ListNodes];
    steps.push(Step::here("Check that the nodes have registered").check_all(checks));
    steps.extend(Chart::of(cluster).as_ref().map(pod_network::install));
    steps.0
}

/// What a machine of an autoscaled pool does by itself, once it has its files.
pub fn pool_machine(cluster: &Cluster, locked: &LockedCluster, host: &Host, machine: &Machine) -> Vec<Step> {
    let systemctl = |verb, units: &[&'static str]| Action::systemctl(verb, units.iter().copied());
    let beneath = Step::on(&host.name, "Start what the kubelet needs").run(Action::ReloadUnits);
    let beneath =
        beneath.run_all(["enable", "restart"].into_iter().flat_map(|verb| systemctl(verb, &machine.beneath)));
    let node = Step::on(&host.name, "Join").run_all(systemctl("enable", &machine.units));
    let node = match cluster.install {
        // kube-proxy is restarted until the kubelet has its certificate.
        Install::Systemd => node.run_all(systemctl("restart", &machine.units)),
        Install::Kubeadm => node.run(KubeadmAction::Join { options: String::new() }),
    };
    let lack = Lack::of(cluster, locked.etcd.version, host, |_| true);
    supplied(
        cluster,
        &[(host.name.clone(), lack)].into(),
        vec![beneath.finishing(machine.beneath.clone()), node],
    )
}

/// Restarts them, since a package may have started its unit on its own config.
fn start_services(rendered: &Rendered, when: Start) -> Vec<Step> {
    let start =
        |(host, units): (&str, Vec<_>)| Step::about("Start", host, &units).together().bring_up(&units);
    rendered.by_host(&rendered.starting(when)).map(start).collect()
}

pub(super) fn check_etcd(rendered: &Rendered) -> impl Iterator<Item = Step> {
    rendered.by_host(&[ETCD]).map(|(host, etcd)| Step::on(host, "Check etcd").together().check_health(&etcd))
}
