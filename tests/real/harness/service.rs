//! A process that a host keeps running, from a unit or a static pod, and the command that starts it.

use std::collections::BTreeMap;
use std::process::Command;

use super::sandbox::{Machine, PATH};

/// The lab runs no containers and owns no cgroups. Everything else is the kubelet's own configuration.
const KUBELET_IN_THE_LAB: [&str; 6] = [
    "--cgroups-per-qos=false",
    "--enforce-node-allocatable=",
    "--cgroup-driver=cgroupfs",
    "--make-iptables-util-chains=false",
    "--pod-manifest-path=/lab/empty",
    "--resolv-conf=/etc/resolv.conf",
];

/// At its default, Go's collector takes much of the time that a program needs to start.
const FEWER_COLLECTIONS: &str = "GOGC=400";

#[derive(Clone, Debug, Default)]
pub struct Service {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// A static pod sees only its volumes; a unit, which has `None`, sees the whole host.
    pub volumes: Option<Vec<Volume>>,
    /// Shell commands that must succeed first.
    pub before: Vec<String>,
    pub user: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Volume {
    pub kind: String,
    pub read_only: bool,
    pub source: String,
    pub target: String,
}

impl Service {
    pub fn program(&self) -> &str {
        self.argv[0].rsplit('/').next().unwrap()
    }

    /// Every value given to a flag, in order.
    pub fn flags(&self, name: &str) -> Vec<&str> {
        let mut values = Vec::new();
        for (index, word) in self.argv.iter().enumerate() {
            let (key, value) =
                word.split_once('=').map_or((word.as_str(), None), |(key, value)| (key, Some(value)));
            if key.strip_prefix("--").is_some_and(|key| key.replace('_', "-") == name) {
                let next =
                    self.argv.get(index + 1).map(String::as_str).filter(|next| !next.starts_with("--"));
                values.push(value.or(next).unwrap_or("true"));
            }
        }
        values
    }

    pub fn flag(&self, name: &str) -> Option<&str> {
        self.flags(name).pop().filter(|value| !value.is_empty())
    }

    /// The host's path to the file that a flag names.
    pub fn file(&self, flag: &str) -> Option<String> {
        let path = self.flag(flag)?;
        let mut volumes = self.volumes.iter().flatten().rev();
        let mounted =
            volumes.find_map(|volume| Some(volume.source.clone() + path.strip_prefix(&volume.target)?));
        Some(mounted.unwrap_or_else(|| path.into()))
    }

    pub(super) fn command(&self, machine: &Machine, pid_file: &str) -> Command {
        let mut script = vec!["set -e".to_owned(), format!("echo $$ >{}", quote(pid_file))];
        if self.program() == "kubelet" {
            script.push("until [[ -S /run/containerd/containerd.sock ]]; do sleep 0.1; done".into());
        }
        script.extend(self.before.iter().cloned());
        // kube-proxy would need the kernel's firewall: it reads and validates its settings, and then idles.
        script.push(match self.program() {
            "kube-proxy" => r#""$@" --write-config-to=/run/lab/kube-proxy.yaml; exec sleep infinity"#.into(),
            _ => r#"exec "$@""#.into(),
        });

        let mut command = machine.enter();
        command.args(["bash", "-c", &script.join("\n"), "service"]);
        if let Some(volumes) = &self.volumes {
            command.args(["unshare", "--mount", "bash", "-c", include_str!("pod.sh"), "pod"]);
            for Volume { kind, read_only, source, target } in volumes {
                command.args([kind.as_str(), if *read_only { "ro" } else { "rw" }, source, target]);
            }
            command.arg("--");
        }
        if let Some(user) = &self.user {
            command.args(["setpriv", "--init-groups", "--reuid", user, "--regid", user]);
        }
        command.args(["env", "--ignore-environment", &format!("PATH={PATH}"), FEWER_COLLECTIONS]);
        command.args(self.env.iter().map(|(name, value)| format!("{name}={value}"))).args(&self.argv);
        if self.program() == "kubelet" {
            command.args(KUBELET_IN_THE_LAB);
        }
        command
    }
}

/// One word for a shell.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
