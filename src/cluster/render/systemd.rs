//! The unit of a service that is one program in /usr/local/bin, kept running.

use serde_json::json;

use super::{Output, Setup};
use crate::base::quote;
use crate::cluster::templates;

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
