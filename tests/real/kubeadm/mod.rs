//! `install = "kubeadm"`, and the kubeadm config of the systemd install, on the real kubeadm.
//!
//! Only single phases ever run, and only on test hosts: a whole `kubeadm init` or `kubeadm join` needs containers.

mod clusters;
mod config;
mod issuer;
mod steps;

use std::process::Command;

use crate::harness::Host;
use crate::site::Site;

const CONFIG: &str = "/etc/kubernetes/kubeadm.yaml";
const PODS: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/// Text that YAML, systemd, a shell or the kubelet would each change if it were written as it is.
const AWKWARD: &str = r#"a b "c" 'd' $E $$ $(F) $$(G) ${H} 5% %h # \n: {i}"#;

/// Every rendered file is on the host as it was rendered, and kubeadm has made no certificate, key or kubeconfig.
#[track_caller]
fn assert_untouched(site: &Site, host: &Host) {
    let list = "find etc/kubernetes -type f -not -path '*/manifests/*' -not -path '*/tmp/*' | LC_ALL=C sort \
                | xargs -d '\\n' sha256sum";
    let rendered =
        Command::new("bash").args(["-ec", list]).current_dir(site.host(&host.name)).output().unwrap();
    let rendered = String::from_utf8(rendered.stdout).unwrap();
    assert!(rendered.contains("pki/ca.crt"));
    assert_eq!(host.sh(&format!("cd /; {list}")), rendered, "on {}", host.name);
}
