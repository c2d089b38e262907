//! kubeadm at the same work, in a root of its own and without a network, so that it touches nothing here.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::floors::paths;
use crate::measure::run;

const CONFIG: &str = "/etc/kubernetes/kubeadm.yaml";

fn kubeadm(root: &Path, arguments: &str) -> Duration {
    let program = std::env::var_os("KUBEADM").expect("set KUBEADM to the path of kubeadm 1.34");
    let mut command = Command::new("unshare");
    command.arg("--net").arg(program).arg("--rootfs").arg(root);
    run(command.args(arguments.split(' ')).args(["--config", CONFIG]))
}

pub fn validate(root: &Path) -> Duration {
    kubeadm(root, "config validate")
}

/// The certificates, kubeconfigs and manifests of three etcd hosts, two control planes and a worker,
/// with the fewest calls that make them.
pub fn make_six_hosts(algorithm: &str) -> Duration {
    let root = TempDir::new().unwrap();
    let etcd = ["certs etcd-server", "certs etcd-peer", "certs etcd-healthcheck-client", "etcd local"];
    let first_etcd = [&["certs etcd-ca"][..], &etcd].concat();
    let control_plane = ["certs all", "kubeconfig all", "control-plane all"];
    let hosts: [&[&str]; 6] =
        [&first_etcd, &etcd, &etcd, &control_plane, &control_plane, &["kubeconfig kubelet"]];
    let on_host = |(index, phases): (usize, &[&str])| {
        become_host(root.path(), index, phases == control_plane, algorithm);
        phases.iter().map(|phase| kubeadm(root.path(), &format!("init phase {phase}"))).sum::<Duration>()
    };
    hosts.into_iter().enumerate().map(on_host).sum()
}

/// Keeps the keys that hosts share. A control plane also keeps etcd's own, so that it does not make them again.
fn become_host(root: &Path, index: usize, is_control_plane: bool, algorithm: &str) {
    let folder = root.join("etc/kubernetes");
    let is_kept = |path: &PathBuf| {
        path.file_stem().is_some_and(|stem| ["sa", "ca", "front-proxy-ca"].iter().any(|name| stem == *name))
            || (is_control_plane && path.starts_with(folder.join("pki/etcd")))
    };
    paths(root).iter().filter(|path| !is_kept(path)).for_each(|path| fs::remove_file(path).unwrap());
    fs::create_dir_all(&folder).unwrap();
    let config = format!(
        "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n\
         nodeRegistration: {{name: h{index}, criSocket: 'unix:///none'}}\n\
         localAPIEndpoint: {{advertiseAddress: 192.0.2.1{index}}}\n---\n\
         apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n\
         kubernetesVersion: v1.34.3\nencryptionAlgorithm: {algorithm}\n"
    );
    fs::write(folder.join("kubeadm.yaml"), config).unwrap();
}
