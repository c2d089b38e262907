//! Follows the steps that clustergen prints for a kubeadm cluster, as far as they run without containers.

use std::fs;
use std::time::Instant;

use serde_json::{Value, json};

use super::CONFIG;
use crate::harness::{Client, Host, Lab};
use crate::site::Site;

/// What the kubelet and kubeadm packages install.
const KUBELET_UNIT: &str = "[Service]
Restart=always
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \
--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
";

/// Checks of the machine itself, which a test host shares with whatever runs the tests.
const CHECKS_OF_THE_MACHINE: &str = "SystemVerification,NumCPU,Mem,Swap,\
FileContent--proc-sys-net-ipv4-ip_forward,FileContent--proc-sys-net-ipv6-conf-default-forwarding";

const WAIT_FOR_APISERVER: &str = "until curl -fsk -m 5 https://localhost:6443/readyz; do sleep 0.5; done";

const INIT: [&str; 11] = [
    "certs all",
    "kubeconfig all",
    "control-plane all",
    "kubelet-start",
    "wait-control-plane",
    "upload-config all",
    "mark-control-plane",
    "bootstrap-token --skip-token-print",
    "kubelet-finalize all",
    "addon coredns",
    "addon kube-proxy",
];
const JOIN: [&str; 4] =
    ["control-plane-prepare all", "kubelet-start", "control-plane-join all", "wait-control-plane"];

/// Runs a command of clustergen, and returns the steps that it prints.
pub fn of(site: &Site, command: &[&str]) -> Vec<Value> {
    let output = site.clustergen(&[command, &["--format", "json"]].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut report: Value = serde_json::from_slice(&output.stdout).unwrap();
    serde_json::from_value(report["steps"].take()).unwrap()
}

pub fn install_packages(host: &Host) {
    host.write("/usr/lib/systemd/system/kubelet.service", KUBELET_UNIT.as_bytes());
    host.write("/usr/local/bin/crictl", include_bytes!("crictl.sh"));
    host.sh("chmod +x /usr/local/bin/crictl; systemctl start containerd");
}

/// Returns all that the commands printed.
pub fn follow(site: &Site, lab: &Lab, steps: &[Value]) -> String {
    let mut printed = String::new();
    for step in steps {
        let began = Instant::now();
        let list = |key: &str| -> Vec<&str> {
            step[key].as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
        };
        let commands = [list("run"), list("check")].concat();
        match step["on"].as_str().unwrap() {
            "operator" => {
                let folder = site.rendered().strip_prefix(site.path()).unwrap().display().to_string();
                printed.extend(
                    commands.iter().map(|command| lab.operator.sh(&format!("cd {folder}; {command}"))),
                );
            }
            "load-balancer" => {
                let balancer = lab.balancer.as_ref().unwrap();
                let config = fs::read(site.rendered().join("load-balancer/haproxy.cfg")).unwrap();
                balancer.write(list("copy")[0], &config);
                printed.extend(commands.iter().map(|command| balancer.sh(command)));
            }
            _ => {
                for host in list("hosts").into_iter().map(|name| lab.host(name)) {
                    match list("copy")[..] {
                        [] => {}
                        ["/"] => site.deliver(host),
                        ref paths => host.copy(&site.host(&host.name), paths),
                    }
                    printed.extend(commands.iter().map(|command| run(lab, host, command)));
                    list("remove").iter().for_each(|path| drop(host.sh(&format!("rm -f {path}"))));
                }
            }
        }
        println!("{:5.1} s {} {}", began.elapsed().as_secs_f32(), step["title"], step["hosts"]);
    }
    fs::write(lab.logs.join("steps.log"), &printed).unwrap();
    printed
}

fn run(lab: &Lab, host: &Host, command: &str) -> String {
    match command.split(' ').collect::<Vec<_>>()[..] {
        ["kubeadm", verb @ ("init" | "join"), next, ..] if next != "phase" => {
            assert!(command.contains(&format!("--config {CONFIG}")), "{command}");
            let printed = in_phases(host, verb);
            mirror_apiserver(lab, host);
            printed
        }

        _ => host.sh(&format!("exec 2>&1; {command}")),
    }
}

fn in_phases(host: &Host, verb: &str) -> String {
    // The checks would go on to pull images.
    let mut printed = host.sh(&format!(
        "sed 's/^nodeRegistration:/&\\n  imagePullPolicy: Never/' {CONFIG} >/lab/preflight.yaml
         kubeadm {verb} phase preflight --config /lab/preflight.yaml --ignore-preflight-errors={CHECKS_OF_THE_MACHINE} 2>&1"
    ));
    let config = host.sh(&format!("cat {CONFIG}"));
    let phases = match verb {
        "init" => &INIT[..],
        _ if config.contains("\ncontrolPlane:") => &JOIN[..],
        _ => &["kubelet-start"],
    };
    // Only a whole run heeds `skipPhases`.
    for phase in phases.iter().filter(|phase| !config.contains(&format!("- {}\n", phase.replace(' ', "/")))) {
        printed += &match *phase {
            // That phase takes no config when it runs alone.
            "wait-control-plane" => host.sh(WAIT_FOR_APISERVER),
            _ => host.sh(&format!("kubeadm {verb} phase {phase} --config {CONFIG} 2>&1")),
        };
    }
    // A whole join does this in a phase that cannot be run alone.
    host.sh("rm -f /etc/kubernetes/bootstrap-kubelet.conf");
    printed
}

/// A kubelet shows its static pods in the API, and `kubeadm upgrade` looks for its apiserver there.
fn mirror_apiserver(lab: &Lab, host: &Host) {
    let Ok(manifest) = host.try_sh("cat /etc/kubernetes/manifests/kube-apiserver.yaml") else { return };
    let mut pod: Value = serde_yaml::from_str(&manifest).unwrap();
    pod["metadata"]["name"] = json!(format!("kube-apiserver-{}", host.name));
    let container = json!({"name": "kube-apiserver", "image": "absent", "imagePullPolicy": "Never"});
    pod["spec"] = json!({"nodeName": host.name, "containers": [container]});
    let apiserver = Client::new(lab).any().unwrap();
    // The controller manager may not have made the default service account yet.
    let account = json!({"metadata": {"name": "default"}});
    apiserver.create("/api/v1/namespaces/kube-system/serviceaccounts", &account).unwrap();
    apiserver.create("/api/v1/namespaces/kube-system/pods", &pod).unwrap();
}
