//! The examples boot as rendered, and the programs' own checkers accept their files.

use std::fs;
use std::path::Path;

use crate::harness::Lab;
use crate::site::Site;

/// Test hosts have none of systemd's own targets, so dependencies are left out.
pub const VERIFY: &str = "systemd-analyze verify --recursive-errors=no";

fn boots_and_is_accepted(example: &str) -> (Site, Lab) {
    let spec = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(example).join("spec.toml");
    let site = Site::render(&fs::read_to_string(spec).unwrap());
    let lab = site.boot(example);
    is_accepted(&site, &lab);
    (site, lab)
}

/// What programs would only warn about, or never read, in a cluster that is up.
pub fn is_accepted(site: &Site, lab: &Lab) {
    let mut kubeadm_configs = 0;
    for host in &lab.hosts {
        let complaints = host.sh(&format!("{VERIFY} /etc/systemd/system/*.service 2>&1"));
        assert_eq!(complaints, "", "systemd complains about the units of {}", host.name);
        for program in
            ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"]
        {
            let log = lab.log(&host.name, program);
            let signs = ["lenient decoding", "strict decoding", "unrecognized environment variable"];
            let ignored = log.lines().find(|line| signs.iter().any(|sign| line.contains(sign)));
            assert_eq!(ignored, None, "{program} on {} ignores a setting", host.name);
        }
        if site.host(&host.name).join("etc/kubernetes/kubeadm.yaml").exists() {
            kubeadm_configs += 1;
            // Releases without `validate` read the file to list images.
            let newer = host.sh("kubeadm config --help").contains("validate");
            let verb = if newer { "validate" } else { "images list" };
            let said = host.sh(&format!("kubeadm config {verb} --config /etc/kubernetes/kubeadm.yaml 2>&1"));
            assert!(!said.contains("unknown field"), "{said}");
        }
    }
    assert!(kubeadm_configs > 0);
    if let Some(balancer) = &lab.balancer {
        let config = fs::read(site.rendered().join("load-balancer/haproxy.cfg")).unwrap();
        // -dW makes a warning fail the check.
        balancer.feed(&["haproxy", "-c", "-dW", "-f", "/dev/stdin"], &config).unwrap();
    }
}

#[test]
fn single_node_also_after_a_restart() {
    let (_site, lab) = boots_and_is_accepted("single-node");
    lab.hosts[0].sh("cd /etc/systemd/system; systemctl restart *.service");
    lab.check();

    // Silence from systemd means something only if it can complain here.
    lab.hosts[0].write("/tmp/bad.service", b"[Service]\nExecStart=/bin/true\nRestrat=always\n");
    assert!(lab.hosts[0].try_sh(&format!("{VERIFY} /tmp/bad.service")).unwrap_err().contains("Restrat"));
}

#[test]
fn stacked() {
    boots_and_is_accepted("stacked");
}

#[test]
fn dedicated_etcd() {
    boots_and_is_accepted("dedicated-etcd");
}
