//! `apply --dry-run` against a stand-in for ssh, for a change that restarts every kubelet.

#[path = "../../tests/year/applying/hosts.rs"]
mod hosts;

use std::fs;

use tempfile::TempDir;

use crate::measure::{run, side_by_side};
use crate::{ECDSA, clustergen, row, site};

fn running(nodes: usize) -> TempDir {
    let folder = site(ECDSA, nodes);
    let (root, spec) = (folder.path(), folder.path().join("spec.toml"));
    run(&mut clustergen(root, "render"));
    hosts::start(&root.join("rendered/dedicated"), &root.join("hosts"));
    fs::write(&spec, fs::read_to_string(&spec).unwrap() + "[kubelet.config]\nmaxPods = 50\n").unwrap();
    run(&mut clustergen(root, "render"));
    folder
}

pub fn growth() {
    let plan = |folder: &TempDir| {
        run(hosts::connect(&mut clustergen(folder.path(), "apply --dry-run"), &folder.path().join("hosts")))
    };
    let (few, many) = (running(500), running(5000));
    row("Planning for 5000 nodes", "500 nodes", side_by_side(3, || plan(&many), || plan(&few)));
}
