//! What a node's operating system needs: modules, kernel settings, no swap. A unit sees to it at every boot.

use serde_json::json;

use super::{Package, Probe, Service, Start};
use crate::cluster::render::{Output, Setup, systemd};
use crate::cluster::spec::{Cluster, Host, Install, Settings};
use crate::cluster::templates;
use crate::release::Program;

pub const SYSTEM: &Service = &Service {
    runs_on: |on| on.cluster.prepares_hosts && on.host.runs(Program::Kubelet),
    packages: |_| {
        let network = [Package::CONNTRACK, Package::ETHTOOL, Package::IPROUTE, Package::IPTABLES];
        let others =
            [Package::CA_CERTIFICATES, Package::CNI_PLUGINS, Package::CURL, Package::KMOD, Package::PROCPS];
        [&network[..], &others].concat()
    },
    configure,
    unit: |setup| {
        let order =
            ["After=swap.target systemd-resolved.service", "Before=containerd.service kubelet.service"];
        systemd::once(setup, "Prepare the host for Kubernetes", &order, SCRIPT)
    },
    health,
    left_behind: &[MODULES, SETTINGS, SCRIPT, "/etc/systemd/system/kubernetes-host.service"],
    ..Service::new("kubernetes-host", Start::BeforeEtcd)
};

/// A link to the host's real name servers. Pods cannot reach systemd-resolved's stub.
pub const RESOLV_CONF: &str = "/run/kubernetes-resolv.conf";
const SCRIPT: &str = "/etc/kubernetes/prepare-host";
const MODULES: &str = "/etc/modules-load.d/kubernetes.conf";
/// After the distributions' 99-sysctl.conf.
const SETTINGS: &str = "/etc/sysctl.d/99-zz-kubernetes.conf";

/// What a node needs, by name.
pub fn kernel_settings(cluster: &Cluster, kubelet: &Settings) -> Vec<(&'static str, u32)> {
    let mut settings = vec![("net.ipv4.ip_forward", 1), ("net.bridge.bridge-nf-call-iptables", 1)];
    if cluster.network.has_ipv6() {
        settings.extend([("net.ipv6.conf.all.forwarding", 1), ("net.bridge.bridge-nf-call-ip6tables", 1)]);
    }
    if kubelet.switch("protect-kernel-defaults", "protectKernelDefaults") == Some(true) {
        settings.extend([
            ("vm.overcommit_memory", 1),
            ("vm.panic_on_oom", 0),
            ("kernel.panic", 10),
            ("kernel.panic_on_oops", 1),
            ("kernel.keys.root_maxkeys", 1_000_000),
            ("kernel.keys.root_maxbytes", 25_000_000),
        ]);
    }
    settings
}

fn kubelet(cluster: &Cluster, host: &Host) -> Settings {
    cluster.settings_on(host, Program::Kubelet)
}

fn configure(setup: &mut Setup<'_>, _: &mut Settings) {
    let (cluster, kubelet) = (setup.cluster, kubelet(setup.cluster, setup.host));
    let line = |(name, value)| format!("{name} = {value}\n");
    let lines: String = kernel_settings(cluster, &kubelet).into_iter().map(line).collect();
    let values = json!({
        "modules": setup.file(MODULES, Output::with_notice("overlay\nbr_netfilter\n")),
        "settings": setup.file(SETTINGS, Output::with_notice(&lines)),
        "keeps_swap": kubelet.switch("fail-swap-on", "failSwapOn") == Some(false),
        "resolv_conf": if cluster.install == Install::Systemd { RESOLV_CONF } else { "" },
    });
    setup.file(SCRIPT, Output::public(templates::render("prepare-host", &values)));
}

/// By the settings themselves, which another tool may have changed since.
fn health(setup: &Setup<'_>, _: &Settings) -> Probe {
    let settings = kernel_settings(setup.cluster, &kubelet(setup.cluster, setup.host));
    let test = |(name, value): (&str, u32)| format!("grep -x {value} /proc/sys/{}", name.replace('.', "/"));
    Probe::Command(settings.into_iter().map(test).collect::<Vec<_>>().join(" && "))
}
