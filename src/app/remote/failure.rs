//! A step that failed, with all that helps to see why.

use super::Fleet;
use crate::cluster::plan::action::{Action, Condition, PodAction};
use crate::cluster::render::services::{APISERVER, CONTROL_PLANE, ETCD, KUBELET};
use crate::cluster::spec::{Cluster, Install};

const LOG_LINES: usize = 200;

#[derive(Debug, Default)]
pub struct Failure {
    pub title: String,
    pub host: Option<String>,
    /// What went wrong, with what the command printed.
    pub message: String,
    /// By service.
    pub logs: Vec<(&'static str, String)>,
    /// None where taking the step back was not safe, or there was nothing to take back.
    pub undone: Option<Result<(), String>>,
}

/// The services whose logs may say why an action failed.
pub(super) fn suspects(action: &Action) -> Vec<&'static str> {
    match action {
        Action::Wait(Condition::Healthy(name, _))
        | Action::Pod(PodAction::IsReplaced(name) | PodAction::IsSettled { name, .. }) => vec![name],
        Action::Etcd(_) => vec![ETCD.name],
        Action::Kubeadm(_) => vec![KUBELET.name, APISERVER.name],
        Action::Pod(_) => vec![KUBELET.name],
        _ => Vec::new(),
    }
}

/// Prints the path of a static pod's newest log.
fn pod_log(cluster: &Cluster, service: &str) -> Option<String> {
    (cluster.install == Install::Kubeadm && CONTROL_PLANE.iter().any(|pod| pod.name == service)).then(|| {
        format!("ls -t /var/log/pods/kube-system_{service}-*/{service}/*.log 2>/dev/null | head -n 1")
    })
}

impl Fleet {
    pub(super) fn log(&self, cluster: &Cluster, host: &str, service: &str, seconds: u64) -> Option<String> {
        let script = match pod_log(cluster, service) {
            // The kubelet may just have begun it, for another try.
            Some(newest) => format!(
                "sleep 3; log=$({newest}) && [ $(($(date +%s) - $(stat -c %Y \"$log\"))) -le {seconds} ] && tail -n {LOG_LINES} \"$log\""
            ),
            // With `--since`, its own `-n` gives the first lines, and not the last.
            None => {
                format!("journalctl -q --no-pager -u {service} --since=-{seconds}s | tail -n {LOG_LINES}")
            }
        };
        self.must(host, &script).ok().filter(|log| !log.trim().is_empty())
    }

    /// How often systemd or the kubelet has started a service again.
    pub(super) fn restarts(&self, cluster: &Cluster, host: &str, service: &str) -> Option<u32> {
        let script =
            pod_log(cluster, service).unwrap_or_else(|| format!("systemctl show -p NRestarts {service}"));
        self.must(host, &script).ok()?.trim_end_matches(".log").rsplit(['=', '/']).next()?.parse().ok()
    }
}
