//! cloud-init user-data that writes one host's files and starts its programs.

use serde_json::{Value, json};

use super::{Saved, StepsByHost};
use crate::base::yaml;
use crate::cluster::plan;
use crate::cluster::render::Output;
use crate::cluster::spec::Host;

/// The most user-data that each provider takes, in KiB, smallest first.
pub const SIZE_LIMITS: [(&str, usize); 4] =
    [("AWS", 16), ("Hetzner", 32), ("Azure", 64), ("Google Cloud", 256)];

pub(super) const HEADER: &str =
    "#cloud-config\n# Written by clustergen. It holds this host's private keys.\n";

pub fn cloud_init(saved: Saved<'_>, host: &Host, first_start: &StepsByHost<'_>) -> Output {
    let file = |(path, file): (&str, &Output)| {
        let content = String::from_utf8_lossy(&file.bytes);
        json!({ "path": path, "owner": "root:root", "permissions": format!("0{:o}", file.mode()), "content": content })
    };
    let own_steps = first_start.get(host.name.as_str()).into_iter().flatten();
    let config = json!({
        "write_files": saved.files_on(host).map(file).collect::<Value>(),
        "runcmd": own_steps.flat_map(|step| [&step.run, &step.check]).flat_map(|actions| plan::commands(actions)).collect::<Vec<_>>(),
    });
    Output::private(HEADER.to_owned() + &yaml::write::document(&config))
}
