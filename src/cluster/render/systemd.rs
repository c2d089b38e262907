//! Units: of a program in /usr/local/bin that is kept running, and of a script that runs once.

use serde_json::json;

use super::{Output, Setup};
use crate::base::quote;
use crate::cluster::templates;

/// These stay on a node whose spec no longer has them, as its programs do: no package may be there to take over.
pub const IN_PLACE_OF_PACKAGES: [&str; 3] = [CONTAINERD_UNIT, KUBELET_UNIT, KUBELET_DROP_IN];
pub const CONTAINERD_UNIT: &str = "/etc/systemd/system/containerd.service";
const KUBELET_UNIT: &str = "/etc/systemd/system/kubelet.service";
const KUBELET_DROP_IN: &str = "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf";
pub const UNITS: &str = "/etc/systemd/system/";

/// `after` names the units that start first.
pub fn daemon(setup: &mut Setup<'_>, description: &str, after: &str) {
    let arguments: Vec<_> =
        setup.arguments().map(|argument| quote::unit_word(&argument).into_owned()).collect();
    add(setup, description, after, "", &arguments);
}

/// For a program that takes its flags from `env_file`.
pub fn daemon_with_env(setup: &mut Setup<'_>, description: &str, env_file: &str) {
    add(setup, description, "", env_file, &[]);
}

fn add(setup: &mut Setup<'_>, description: &str, after: &str, env_file: &str, arguments: &[String]) {
    let name = setup.service.name;
    let values = json!({
        "description": description,
        "after": after,
        "version": setup.version(),
        "env_file": env_file,
        "program": name,
        "arguments": arguments,
    });
    setup.settings_file(format!("{UNITS}{name}.service"), Output::public(templates::render("unit", &values)));
}

/// What kubeadm expects of the packages. The drop-in has the name of theirs, and so hides one that is left over.
pub fn in_place_of_kubelet_package(setup: &mut Setup<'_>) {
    let values = json!({
        "description": "Kubernetes node agent",
        "after": "containerd.service",
        "version": "any",
        "env_file": "",
        "program": "kubelet",
        "arguments": [],
    });
    setup.file(KUBELET_UNIT, Output::public(templates::render("unit", &values)));
    let drop_in = Output::public(templates::render("kubeadm-kubelet", &json!({})));
    setup.file(KUBELET_DROP_IN, drop_in);
}

/// Runs a script at every boot. `order` has more lines for the `[Unit]` section.
pub fn once(setup: &mut Setup<'_>, description: &str, order: &[&str], script: &str) {
    let values = json!({ "description": description, "order": order, "script": script, "at_boot": true });
    let path = format!("{UNITS}{}.service", setup.service.name);
    setup.settings_file(path, Output::public(templates::render("once", &values)));
}

/// The unit that a file is, or is a drop-in of, as `Service::name` would have it.
pub fn unit_of(path: &str) -> Option<&str> {
    let folders = ["/etc", "/run", "/lib", "/usr/lib", "/usr/local/lib"];
    let rest =
        folders.iter().find_map(|folder| path.strip_prefix(folder)?.strip_prefix("/systemd/system/"))?;
    let unit = match rest.split_once('/') {
        Some((folder, _)) => folder.strip_suffix(".d")?,
        None => rest,
    };
    Some(unit.strip_suffix(".service").unwrap_or(unit))
}
