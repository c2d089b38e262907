//! Settings that are right under systemd, and that kubeadm would overrule without a word.

use std::cell::LazyCell;
use std::path::Path;

use super::tree::SpecReader;
use super::{Cluster, Install, Role};
use crate::release::Program;

const MANIFESTS: &str = "/etc/kubernetes/manifests";
/// `kubeadm init`, `join` and `upgrade` write these over whatever is there.
const FILES_OF_KUBEADM: [&str; 6] = [
    "/etc/kubernetes/manifests/kube-apiserver.yaml",
    "/etc/kubernetes/manifests/kube-controller-manager.yaml",
    "/etc/kubernetes/manifests/kube-scheduler.yaml",
    "/var/lib/kubelet/config.yaml",
    "/var/lib/kubelet/instance-config.yaml",
    "/var/lib/kubelet/kubeadm-flags.env",
];

pub fn check(reader: &SpecReader<'_>, cluster: &Cluster) {
    if cluster.install != Install::Kubeadm {
        return;
    }
    let index = LazyCell::new(|| reader.source.key_index());
    let paths = cluster.settings.values().flat_map(|settings| settings.files.keys());
    for path in paths.filter(|path| FILES_OF_KUBEADM.contains(&path.as_str())) {
        if let Some((_, file)) = index.files().find(|(stated, _)| stated == path) {
            let help = "remove it, and put its settings in the program's `args` or `config`";
            reader.error(&file.place, format!("kubeadm would overwrite {path}"), help);
        }
    }

    let mut reported = Vec::new();
    for host in cluster.hosts_with(Role::ControlPlane) {
        let kubelet = cluster.settings_on(host, Program::Kubelet);
        let flag = kubelet.flag("pod-manifest-path");
        let field = kubelet.config.get("staticPodPath").and_then(|path| path.as_str());
        let is_elsewhere = |folder: &str| Path::new(folder) != Path::new(MANIFESTS);
        // kubeadm fills in an empty field.
        let stated = match (flag, field.filter(|path| !path.is_empty())) {
            (Some(folder), _) if is_elsewhere(folder) => {
                index.flag(&host.name, Program::Kubelet, "pod-manifest-path")
            }
            (None, Some(folder)) if is_elsewhere(folder) => {
                index.field(&host.name, Program::Kubelet, &["staticPodPath"])
            }
            _ => None,
        };
        if let Some(entry) = stated.filter(|entry| !reported.contains(&entry.place)) {
            let message = format!(
                "kubeadm always puts the control plane's pods in {MANIFESTS}, where the kubelet of {} would not look",
                host.name
            );
            let help = "remove it, or set it only on hosts that are no control plane";
            reader.error(&entry.place, message, help);
            reported.push(entry.place);
        }
    }
}
