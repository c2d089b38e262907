//! Times clustergen beside the least that the same work could cost. docs/contributing/speed.md has the method.
//! usage: KUBEADM=PATH cargo bench --bench speed [-- small|large|repo|growth|kept|planning]

mod floors;
mod kubeadm;
mod measure;
mod planning;
mod repositories;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use measure::{peak_memory, run, side_by_side};
use tempfile::TempDir;

const SIX_HOSTS: &str = include_str!("../../examples/dedicated-etcd/spec.toml");
const ECDSA: &str = "ecdsa-p256";
const WRITING: &str = "`cp -r`, keys and signatures";
const RSA: &str = "rsa-2048";

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let groups: [(&str, fn()); 6] = [
        ("small", small),
        ("large", large),
        ("repo", repo),
        ("growth", repositories::growth),
        ("kept", repositories::kept),
        ("planning", planning::growth),
    ];
    println!("| Work | Time | Against | Its time | Ratio |\n|---|---|---|---|---|");
    for (name, rows) in groups {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            rows();
        }
    }
}

fn row(work: &str, against: &str, (ours, theirs): (Duration, Duration)) {
    let ratio = ours.as_secs_f64() / theirs.as_secs_f64();
    let ratio = if ratio < 0.67 { format!("{:.1} times faster", 1.0 / ratio) } else { format!("{ratio:.2}") };
    println!("| {work} | {ours:.2?} | {against} | {theirs:.2?} | {ratio} |");
}

/// A folder with the spec of six hosts, and more workers.
fn site(key: &str, more_workers: usize) -> TempDir {
    let mut spec = SIX_HOSTS.replace(RSA, key).replace("[pki]", "[network]\npods = \"10.128.0.0/10\"\n[pki]");
    for n in 0..more_workers {
        spec += &format!("[hosts.n{n}]\naddresses = \"10.1.{}.{}\"\n", n / 250, n % 250 + 1);
    }
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("spec.toml"), spec).unwrap();
    folder
}

fn clustergen(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clustergen"));
    command.args(arguments.split(' ')).current_dir(folder);
    command
}

fn small() {
    for key in [ECDSA, RSA] {
        let render = || run(&mut clustergen(site(key, 0).path(), "render"));
        let times = side_by_side(9, render, || kubeadm::make_six_hosts(&key.to_uppercase()));
        row(&format!("First render, 6 hosts, {key}"), "kubeadm", times);
    }
    let folder = site(ECDSA, 0);
    run(&mut clustergen(folder.path(), "render"));
    let render = || run(&mut clustergen(site(ECDSA, 0).path(), "render"));
    let bare = || floors::write(folder.path(), TempDir::new().unwrap().path());
    row(&format!("First render, 6 hosts, {ECDSA}"), WRITING, side_by_side(21, render, bare));

    let lint = || run(&mut clustergen(folder.path(), "lint rendered"));
    let validate = || kubeadm::validate(&folder.path().join("rendered/dedicated/hosts/cp1"));
    row("Lint, 6 hosts", "`kubeadm config validate`", side_by_side(21, lint, validate));
}

fn large() {
    for nodes in [500, 5000] {
        let folder = site(ECDSA, nodes);
        let (root, rendered) = (folder.path(), folder.path().join("rendered"));
        let peak = peak_memory(&mut clustergen(root, "render"));
        let certificates = floors::certificates(&rendered);

        // Nothing is deleted, or left to be flushed, while the other side is timed.
        let settled = |folder: TempDir| (run(&mut Command::new("sync")), folder).1;
        let (mut renders, mut copies) = (Vec::new(), Vec::new());
        let render = || {
            renders.push(settled(site(ECDSA, nodes)));
            run(&mut clustergen(renders.last().unwrap().path(), "render"))
        };
        let copy = || {
            copies.push(settled(TempDir::new().unwrap()));
            floors::write(root, copies.last().unwrap().path())
        };
        let work = format!("First render, {nodes} nodes ({peak} MB)");
        row(&work, WRITING, side_by_side(3, render, copy));
        run(&mut Command::new("sync"));

        for (work, arguments) in [
            ("Render with nothing changed", "render"),
            ("`render --check`", "render --check"),
            ("Lint", "lint rendered"),
        ] {
            let floor = || floors::read(&rendered) + floors::verify(certificates);
            let times = side_by_side(5, || run(&mut clustergen(root, arguments)), floor);
            let peak = peak_memory(&mut clustergen(root, arguments));
            row(&format!("{work}, {nodes} nodes ({peak} MB)"), "reading and verifying", times);
        }
    }
}

fn repo() {
    let folder = site(ECDSA, 0);
    run(&mut clustergen(folder.path(), "render"));
    for n in 0..20_000 {
        let path = folder.path().join(format!("apps/team{}/app{n}.yaml", n / 100));
        let mut text = format!(
            "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: app{n}\n  labels:\n    \
             app.kubernetes.io/name: app{n}\nspec:\n  template:\n    spec:\n      containers:\n      \
             - image: app:{n}\n        env:\n"
        );
        text.extend((0..20).map(|index| format!("        - {{name: SETTING_{index}, value: \"{n}\"}}\n")));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    for arguments in ["init -q", "add .", "-c user.name=bench -c user.email= commit -qm all", "gc -q"] {
        run(Command::new("git")
            .args(["-c", "gc.auto=0"])
            .args(arguments.split(' '))
            .current_dir(folder.path()));
    }
    run(&mut Command::new("sync"));
    let lint = || run(&mut clustergen(folder.path(), "lint"));
    let grep = || {
        run(Command::new("grep")
            .args(["-r", "--exclude-dir=.git", "kube-apiserver", "."])
            .current_dir(folder.path()))
    };
    row("Lint, one cluster among 20,000 YAML files", "`grep -r`", side_by_side(11, lint, grep));
}
