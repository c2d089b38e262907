//! What a static pod needs beyond what kubeadm gives it: mounts, and one host's own flags.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::release::Program;
use crate::render::manifest::short_digest;
use crate::render::quote;
use crate::render::service::Service;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Mount {
    path: String,
    /// A folder that the program writes to, not a file that it reads.
    is_folder: bool,
}

impl Mount {
    /// A DNS label. The digest keeps two files of the same name apart.
    fn name(&self) -> String {
        let last = self.path.rsplit('/').next().unwrap_or_default().chars().take(40);
        let label: String =
            last.map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' }).collect();
        format!("{label}-{}", &short_digest(self.path.as_bytes())[..6]).trim_start_matches('-').to_owned()
    }

    fn path_type(&self) -> &'static str {
        if self.is_folder { "DirectoryOrCreate" } else { "File" }
    }

    pub fn as_extra_volume(&self) -> Value {
        let (name, path) = (self.name(), &self.path);
        json!({ "name": name, "hostPath": path, "mountPath": path, "readOnly": !self.is_folder, "pathType": self.path_type() })
    }
}

/// Every file of the service, and every path that one of its flags names, unless kubeadm mounts it already.
pub fn mounts(service: &Service<'_>) -> BTreeSet<Mount> {
    let files = service
        .files
        .iter()
        .map(|(path, _)| path.as_str())
        .chain(service.config.as_ref().map(|(path, _)| *path));
    let mut mounts: BTreeSet<Mount> =
        files.map(|path| Mount { path: path.to_owned(), is_folder: false }).collect();
    mounts.extend(service.pairs().filter_map(|(name, value)| named_by_flag(name, value)));
    let is_in_pki = |path: &str| path == "/etc/kubernetes/pki" || path.starts_with("/etc/kubernetes/pki/");
    mounts.retain(|Mount { path, .. }| match service.program {
        Program::Scheduler => path != "/etc/kubernetes/scheduler.conf",
        _ => !is_in_pki(path) && path != "/etc/kubernetes/controller-manager.conf",
    });
    mounts
}

fn named_by_flag(name: &str, value: &str) -> Option<Mount> {
    if !value.starts_with('/') || value.starts_with("/dev/") {
        return None;
    }
    let (path, is_folder) = match name.rsplit('-').next()? {
        // A log is rotated inside its folder.
        _ if matches!(name, "audit-log-path" | "log-file") => (value.rsplit_once('/')?.0, true),
        "dir" => (value.trim_end_matches('/'), true),
        "file" | "cafile" | "certfile" | "keyfile" | "config" | "kubeconfig" | "key" | "certificate"
        | "authority" => (value, false),
        _ => return None,
    };
    (!path.is_empty()).then(|| Mount { path: path.to_owned(), is_folder })
}

/// A JSON patch from the `shared` pod to this host's `own`. It replaces the whole command, because
/// appending a list flag would add to the shared value instead of replacing it.
pub fn patch(own: &Service<'_>, shared: &Service<'_>) -> Value {
    let arguments = own.arguments().map(|argument| quote::container_argument(&argument));
    let command: Vec<String> = [own.program.to_string()].into_iter().chain(arguments).collect();
    let mut operations =
        vec![json!({ "op": "replace", "path": "/spec/containers/0/command", "value": command })];
    for mount in mounts(own).difference(&mounts(shared)) {
        let volume =
            json!({ "name": mount.name(), "hostPath": { "path": mount.path, "type": mount.path_type() } });
        let volume_mount =
            json!({ "name": mount.name(), "mountPath": mount.path, "readOnly": !mount.is_folder });
        operations.push(json!({ "op": "add", "path": "/spec/volumes/-", "value": volume }));
        operations
            .push(json!({ "op": "add", "path": "/spec/containers/0/volumeMounts/-", "value": volume_mount }));
    }
    operations.into()
}
