//! Follows printed steps to the letter, as an operator would.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde::Deserialize;
use serde_json::Value;

use crate::harness::Lab;
use crate::site::Site;

/// The JSON form, declared apart from the product's so that a change to it is noticed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub title: String,
    pub note: String,
    on: String,
    pub hosts: Vec<String>,
    optional: bool,
    programs: Vec<Program>,
    copy: Vec<String>,
    run: Vec<String>,
    remove: Vec<String>,
    check: Vec<String>,
}

#[derive(Deserialize)]
struct Program {
    name: String,
    version: String,
}

/// Runs a command that prints steps, and returns them.
pub fn steps_of(site: &Site, command: &str) -> Vec<Step> {
    println!("clustergen {command}");
    let arguments: Vec<&str> = command.split(' ').chain(["--format", "json"]).collect();
    let output = site.clustergen(&arguments);
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    let mut report: Value = serde_json::from_slice(&output.stdout).unwrap();
    serde_json::from_value(report["steps"].take()).unwrap()
}

#[track_caller]
pub fn lint(site: &Site, tree: &Path, when: &str) {
    let output = site.clustergen(&["lint", tree.to_str().unwrap()]);
    assert!(output.status.success(), "lint, {when}:\n{}", String::from_utf8_lossy(&output.stdout));
}

/// A copy of the files that steps have put on the hosts so far.
pub fn deployed(site: &Site) -> PathBuf {
    site.path().join("deployed")
}

impl Step {
    pub fn changes_files(&self) -> bool {
        self.on == "hosts" && !(self.copy.is_empty() && self.remove.is_empty())
    }

    /// Calls `between` after each host.
    pub fn follow(&self, site: &Site, lab: &Lab, mut between: impl FnMut()) {
        let began = Instant::now();
        match self.on.as_str() {
            "operator" => {
                let folder = site.rendered();
                let folder = folder.strip_prefix(site.path()).unwrap().display();
                for command in self.run.iter().chain(&self.check) {
                    lab.operator.sh(&format!("cd {folder}\n{command}"));
                }
                if self.run.iter().any(|command| command.contains("apply -R")) {
                    mirror(&site.rendered(), "cluster", &deployed(site));
                }
                between();
            }
            "load-balancer" => {
                let balancer = lab.balancer.as_ref().unwrap();
                for path in &self.copy {
                    let source =
                        site.rendered().join("load-balancer").join(Path::new(path).file_name().unwrap());
                    balancer.write(path, &fs::read(source).unwrap());
                }
                self.run.iter().chain(&self.check).for_each(|command| drop(balancer.sh(command)));
                between();
            }
            "hosts" => self.hosts.iter().for_each(|name| {
                self.follow_on(site, lab, name);
                between();
            }),
            other => panic!("a step is on {other:?}"),
        }
        println!("{:5.1} s   {} {:?}", began.elapsed().as_secs_f32(), self.title, self.hosts);
    }

    fn follow_on(&self, site: &Site, lab: &Lab, name: &str) {
        let copy = deployed(site).join("hosts").join(name);
        self.copy.iter().for_each(|path| mirror(&site.host(name), path, &copy));
        for path in &self.remove {
            fs::remove_file(copy.join(path.trim_start_matches('/'))).unwrap();
        }
        let Some(host) = lab.hosts.iter().find(|host| host.name == name) else {
            return assert!(self.optional, "{:?} needs {name}, which is gone", self.title);
        };
        for Program { name, version } in &self.programs {
            let family = if name.starts_with("etcd") { "etcd" } else { "kubernetes" };
            let minor = version.rsplit_once('.').unwrap().0;
            let source = format!("/lab/programs/{family}-{minor}/bin/{name}");
            host.sh(&format!("test -x {source}; ln -sf {source} /usr/local/bin/"));
        }
        if !self.copy.is_empty() {
            let paths = self.copy.iter().map(|path| if path == "/" { "." } else { path });
            host.copy(&site.host(name), &paths.collect::<Vec<_>>());
        }
        self.run.iter().for_each(|command| drop(host.sh(command)));
        self.remove.iter().for_each(|path| drop(host.sh(&format!("rm {path}"))));
        self.check.iter().for_each(|command| drop(host.sh(&eagerly(command))));
    }
}

/// The same check, asked more often. The next step then comes as early as it ever could.
fn eagerly(check: &str) -> String {
    check.replace("; do sleep 1; done", "; do sleep 0.2; done")
}

fn mirror(from: &Path, path: &str, to: &Path) {
    fs::create_dir_all(to).unwrap();
    let mut copy = Command::new("cp");
    copy.current_dir(from).args(["-a", "--parents", &format!("./{}", path.trim_start_matches('/'))]).arg(to);
    assert!(copy.status().unwrap().success());
}
