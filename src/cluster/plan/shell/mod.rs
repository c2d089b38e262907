//! The one place that turns an action into shell.

mod etcd;
mod kubeadm;
mod kubectl;
mod supply;

pub use etcd::RESTORED_SNAPSHOT;

use super::action::{Action, Condition};
use crate::base::quote::{shell_string, shell_word};
use crate::cluster::keys::Authority;
use crate::cluster::render::services::{ETCDCTL_ENV, Probe, ROUTES_SCRIPT};
use crate::cluster::render::{BALANCER_CONFIG, ENCRYPTION_PATH};

const CURL: &str = "curl -fsS -m 5 --noproxy \"*\"";

/// One command.
pub struct Shell {
    text: String,
    /// It is tried until it succeeds.
    pub repeats: bool,
    /// `etcdctl` is pointed at the member on the same host.
    has_etcdctl: bool,
}

impl Shell {
    fn once(text: impl Into<String>) -> Self {
        Self { text: text.into(), repeats: false, has_etcdctl: false }
    }

    fn until(text: impl Into<String>) -> Self {
        Self { repeats: true, ..Self::once(text) }
    }

    fn etcdctl(text: impl Into<String>) -> Self {
        Self { has_etcdctl: true, ..Self::until(text) }
    }

    /// One try, for a caller that does the repeating.
    pub fn attempt(&self) -> String {
        self.in_place(self.text.clone())
    }

    /// With the repeating, for at most three minutes.
    pub fn whole(&self) -> String {
        if !self.repeats {
            return self.attempt();
        }
        self.in_place(within(180, &self.text))
    }

    fn in_place(&self, text: String) -> String {
        if self.has_etcdctl { format!("(set -a; . {ETCDCTL_ENV}; {text})") } else { text }
    }
}

fn within(seconds: u32, command: &str) -> String {
    format!("timeout {seconds} sh -c {}", shell_word(&format!("until {command}; do sleep 1; done")))
}

impl Action {
    pub fn shell(&self) -> Shell {
        Shell::once(match self {
            Self::ReloadUnits => "systemctl daemon-reload".into(),
            Self::Systemctl(verb, units) => {
                let units: Vec<_> = units.iter().map(|unit| shell_word(unit)).collect();
                format!("systemctl {verb} {}", units.join(" "))
            }
            Self::StopIfThere(unit) => format!("systemctl stop {unit} || true"),
            Self::RestartIfRunning(unit) => {
                format!(
                    "! systemctl is-active --quiet {0} || {{ systemctl restart {0} && sleep 2 && systemctl is-active {0}; }}",
                    shell_word(unit)
                )
            }
            Self::DropCheckpoint { path, policy } => {
                let (path, policy) = (shell_word(path), format!("\"policyName\":\"{policy}\""));
                let is_stale = format!("grep -qsvF {} \"$f\"", shell_word(&policy));
                format!(
                    "(f={path}; rm -f \"$f.old\"; ! {is_stale} || {{ systemctl stop kubelet && mv \"$f\" \"$f.old\"; }})"
                )
            }
            Self::PutCheckpointBack(path) => {
                format!(
                    "[ ! -e {0}.old ] || {{ systemctl stop kubelet && mv {0}.old {0}; }}",
                    shell_word(path)
                )
            }
            Self::Supply(action) => action.command(),
            Self::BeginShutdown(unit, seconds) => {
                format!(
                    "! systemctl is-active --quiet {unit} || {{ systemctl kill {unit}; sleep {seconds}; }}"
                )
            }
            Self::Pause(seconds) => format!("sleep {seconds}"),
            Self::RemoveFile(path) => format!("rm -f {}", shell_word(path)),
            Self::SetAside { path, backup } => {
                let (path, backup) = (shell_word(path), shell_word(backup));
                format!("[ ! -e {path} ] || mv {path} {backup}")
            }
            Self::MaskDropIn(path) => {
                format!("echo '[Service]' | install -D -m 644 /dev/stdin {}", shell_word(path))
            }
            Self::PruneRoutes => format!("sh {ROUTES_SCRIPT} prune"),
            Self::ValidateBalancer => format!("haproxy -c -f {BALANCER_CONFIG}"),
            // Only whoever copied the files knows where the old ones are.
            Self::PutFilesBack => "false".into(),
            Self::Wait(condition) => return condition.shell(),
            Self::Etcd(action) => return action.shell(),
            Self::Kubeadm(action) => action.shell(),
            Self::Pod(action) => return action.shell(),
            Self::Api(action) => return action.shell(),
        })
    }
}

impl Condition {
    fn shell(&self) -> Shell {
        match self {
            Self::Healthy(name, probe) => health(name, probe),
            Self::Refuses(socket) => Shell::until(refuses(socket)),
            Self::Listens(url) => Shell::until(format!(
                "curl -sk -m 5 --noproxy \"*\" -o /dev/null -g {}; case $? in 7 | 28) false;; esac",
                shell_word(url)
            )),
            Self::HasPrograms(names) => {
                let tests: Vec<_> =
                    names.iter().map(|name| format!("test -x /usr/local/bin/{name}")).collect();
                Shell::once(tests.join(" && "))
            }
            Self::HoldsOneOf { path, digests: [old, new] } => {
                Shell::once(format!("sha256sum {path} | grep -E {}", shell_word(&format!("^({old}|{new})"))))
            }
            Self::HasEncryptionKey { name, is_first } => {
                let first_key = format!("grep -m 1 -E 'name:|identity:' {ENCRYPTION_PATH}");
                Shell::once(match (name.as_deref().map(shell_word), is_first) {
                    (Some(name), true) => format!("{first_key} | grep -F -e {name}"),
                    (Some(name), false) => format!("grep 'name:' {ENCRYPTION_PATH} | grep -F -e {name}"),
                    (None, _) => format!("[ ! -e {ENCRYPTION_PATH} ] || {first_key} | grep identity:"),
                })
            }
        }
    }
}

fn refuses(socket: &str) -> String {
    // 7 is "refused".
    format!(
        "curl -s -m 5 --noproxy \"*\" -o /dev/null -g {}; [ $? = 7 ]",
        shell_word(&format!("http://{socket}"))
    )
}

fn health(name: &str, probe: &Probe) -> Shell {
    Shell::until(match probe {
        Probe::EtcdMember(etcd) => return etcd::health(*etcd),
        Probe::Local { port, is_tls: true } => format!("{CURL} -k https://127.0.0.1:{port}/healthz"),
        Probe::Local { port, is_tls: false } => format!("{CURL} http://127.0.0.1:{port}/healthz"),
        Probe::AsClient { stem, url } => format!("{} -o /dev/null", curl_as(stem, url)),
        Probe::UnitRuns => format!("sleep 2 && systemctl is-active {name}"),
        Probe::StaysUp(seconds) => format!(
            "pid=$(systemctl show -p MainPID {name} | cut -d= -f2) && began=$(cut -d\" \" -f22 /proc/$pid/stat) && \
             [ $(($(cut -d\" \" -f22 /proc/self/stat) - began)) -ge {seconds}00 ]"
        ),
        Probe::ContainerRuns => format!("sleep 2 && crictl ps -q --name \"^{name}$\" | grep -q ."),
        Probe::Command(command) => command.clone(),
    })
}

/// `client` is the path of a certificate and its key, without their endings.
fn curl_as(client: &str, url: &str) -> String {
    let ca = Authority::Cluster.stem();
    format!("{CURL} --cacert {ca}.crt --cert {client}.crt --key {client}.key -g {}", shell_string(url))
}
