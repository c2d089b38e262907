//! What `apply` plans and refuses, against hosts that only answer. tests/machines carries the plans out.

mod drift;
mod hosts;
mod machines;
mod members;
mod refusals;

use std::fs;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Plan, Site};

const HOSTS: [&str; 4] = ["cp1", "cp2", "cp3", "w1"];
const INSTALLERS: [&str; 2] = ["", "cluster.install = \"kubeadm\""];

/// A site whose hosts run its first render.
fn running(more: &str) -> Site {
    let site = Site::rendered(&HOSTS, more);
    site.roll_out();
    site
}

impl Site {
    fn roll_out(&self) {
        hosts::start(&self.path("rendered/prod"), &self.path("hosts"));
    }

    fn over_ssh(&self, arguments: &str) -> (i32, String, String) {
        let output = hosts::connect(&mut self.command(arguments), &self.path("hosts")).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    fn dry_run(&self) -> Plan {
        let (code, output, errors) = self.over_ssh("apply --dry-run --format json");
        assert!(code < 2, "{errors}");
        Plan(serde_json::from_str(&output).unwrap())
    }

    #[track_caller]
    fn apply_refuses(&self, reason: &str) {
        let (code, output, errors) = self.over_ssh("apply --dry-run");
        assert!(code == 2 && errors.contains(reason), "exits {code}: {output}{errors}");
    }

    /// Rewrites what a host answers.
    #[track_caller]
    fn change_host(&self, host: &str, pattern: &str, replacement: &str) {
        let (path, pattern) = (format!("hosts/{host}"), Regex::new(pattern).unwrap());
        assert!(pattern.is_match(&self.read(&path)), "{host} has no {pattern}");
        self.write(&path, &*pattern.replace_all(&self.read(&path), replacement));
    }

    /// Leaves it the programs.
    fn wipe(&self, host: &str) {
        let path = format!("hosts/{host}");
        let survey = self.read(&path);
        let programs = survey.split("\n@@ ").filter(|part| part.starts_with("program "));
        self.write(&path, programs.flat_map(|part| ["\n@@ ", part]).collect::<String>());
    }

    fn switch_off(&self, host: &str) {
        fs::remove_file(self.path(&format!("hosts/{host}"))).unwrap();
    }

    /// Gives a host one of `apply`'s records, of this cluster unless it says otherwise.
    fn record(&self, host: &str, file: &str, mut record: Value) {
        let lock: toml::Table = self.read("prod.lock").parse().unwrap();
        let fields = record.as_object_mut().unwrap();
        fields.entry("cluster").or_insert(lock["cluster"]["id"].as_str().into());
        fields.entry("host").or_insert(host.into());
        let path = format!("hosts/{host}");
        self.write(
            &path,
            format!("{}\n@@ {file}\n{}", self.read(&path), json!({ "format": 1, "record": record })),
        );
    }
}

impl Plan {
    /// Each step that does something, with its hosts.
    fn work(&self) -> Vec<String> {
        let has_work =
            |step: &&Value| ["copy", "run", "remove", "check"].iter().any(|part| step[part] != json!([]));
        let line = |step: &Value| {
            let hosts = crate::support::texts(&step["hosts"]).join(" ");
            format!("{}: {hosts}", step["title"].as_str().unwrap()).trim_end_matches([':', ' ']).to_owned()
        };
        self.steps().iter().filter(has_work).map(line).collect()
    }
}
