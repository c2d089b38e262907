//! A scratch folder with an old cluster in `old/hosts`, and an empty `new/` to import it into.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const CLUSTERGEN: &str = env!("CARGO_BIN_EXE_clustergen");
pub const APISERVER: &str = "etc/systemd/system/kube-apiserver.service";
pub const KUBELET: &str = "etc/systemd/system/kubelet.service";
pub const ETCD_ENV: &str = "etc/etcd/etcd.env";
pub const ENCRYPTION: &str = "etc/kubernetes/encryption.yaml";

const SMALL: &str = r#"
schema = 1
cluster = { name = "prod", kubernetes = "1.34.3" }
etcd.version = "3.5.16"
hosts.cp1 = { addresses = ["192.0.2.11"], roles = ["control-plane", "etcd", "worker"] }
hosts.w1 = { addresses = ["192.0.2.31"], roles = ["worker"] }
"#;

const THREE: &str = r#"
schema = 1
cluster = { name = "prod", kubernetes = "1.34.3", endpoint = "api.example.test:6443" }
etcd.version = "3.5.16"
hosts.cp1 = { addresses = ["192.0.2.11"], roles = ["control-plane", "etcd"] }
hosts.cp2 = { addresses = ["192.0.2.12"], roles = ["control-plane", "etcd"] }
hosts.cp3 = { addresses = ["192.0.2.13"], roles = ["control-plane", "etcd"] }
hosts.w1 = { addresses = ["192.0.2.31"], roles = ["worker"] }
"#;

pub struct Tree(tempfile::TempDir);

pub struct Run {
    pub code: Option<i32>,
    /// Standard output, then standard error.
    pub text: String,
}

pub struct Imported {
    pub spec: Value,
    pub report: Value,
}

impl Tree {
    pub fn small() -> Self {
        Self::of(SMALL)
    }

    pub fn three() -> Self {
        Self::of(THREE)
    }

    /// The CA keys that no host holds lie beside the hosts, as on an administrator's machine.
    pub fn of(spec: &str) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        tree.write("first/spec.toml", spec);
        tree.succeed("first", "render");
        fs::create_dir_all(tree.path("old")).unwrap();
        fs::create_dir_all(tree.path("new")).unwrap();
        fs::rename(tree.path("first/rendered/prod/hosts"), tree.path("old/hosts")).unwrap();
        let store = tree.toml("first/prod.secrets/store.toml");
        for name in ["etcd_ca", "front_proxy_ca"] {
            tree.write(&format!("old/{name}.pem"), store[name]["active"]["key"].as_str().unwrap());
        }
        tree
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn toml(&self, path: &str) -> Value {
        toml::from_str(&self.read(path)).unwrap()
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    pub fn old(&self, host: &str, path: &str) -> String {
        self.read(&format!("old/hosts/{host}/{path}"))
    }

    pub fn put(&self, host: &str, path: &str, text: &str) {
        self.write(&format!("old/hosts/{host}/{path}"), text);
    }

    pub fn remove(&self, host: &str, path: &str) {
        fs::remove_file(self.path(&format!("old/hosts/{host}/{path}"))).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, host: &str, path: &str, from: &str, to: &str) {
        let text = self.old(host, path);
        assert!(text.contains(from), "{path} on {host} lacks {from}");
        self.put(host, path, &text.replace(from, to));
    }

    /// Gives a unit more flags, which win over those that it has.
    pub fn add_flags(&self, host: &str, unit: &str, flags: &str) {
        self.edit(host, unit, "\nRestart=", &format!(" {flags}\nRestart="));
    }

    /// Removes the flags, variables or fields that have any of these words in their line.
    pub fn drop_lines(&self, host: &str, path: &str, words: &[&str]) {
        let old = self.old(host, path);
        let kept: String =
            old.split_inclusive('\n').filter(|line| !words.iter().any(|word| line.contains(word))).collect();
        assert_ne!(kept, old);
        self.put(host, path, &kept.replace(" \\\nRestart=", "\nRestart="));
    }

    /// What `render` made of the import.
    pub fn rendered(&self, host: &str, path: &str) -> String {
        self.read(&format!("new/rendered/prod/hosts/{host}/{path}"))
    }

    pub fn run(&self, folder: &str, arguments: &str) -> Run {
        Run::of(Command::new(CLUSTERGEN).args(arguments.split_whitespace()).current_dir(self.path(folder)))
    }

    #[track_caller]
    pub fn succeed(&self, folder: &str, arguments: &str) -> String {
        let run = self.run(folder, arguments);
        assert_eq!(run.code, Some(0), "{arguments}: {}", run.text);
        run.text
    }

    /// Imports `old/` and renders the result.
    #[track_caller]
    pub fn import(&self) -> Imported {
        self.import_with("")
    }

    #[track_caller]
    pub fn import_with(&self, options: &str) -> Imported {
        let report =
            serde_json::from_str(&self.succeed("new", &format!("import ../old --format json {options}")))
                .unwrap();
        self.succeed("new", "render");
        Imported { spec: self.toml("new/spec.toml"), report }
    }

    /// Every file below a folder, by relative path, without links.
    pub fn files(&self, folder: &str) -> BTreeMap<String, String> {
        fn walk(top: &Path, folder: &Path, found: &mut BTreeMap<String, String>) {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    walk(top, &path, found);
                } else if !path.is_symlink() {
                    let name = path.strip_prefix(top).unwrap().to_str().unwrap().to_owned();
                    found.insert(name, fs::read_to_string(path).unwrap());
                }
            }
        }
        let mut found = BTreeMap::new();
        walk(&self.path(folder), &self.path(folder), &mut found);
        found
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.env_remove("CLICOLOR_FORCE").output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!text.contains("PRIVATE KEY") && !text.contains("panicked"), "{text}");
        Self { code: output.status.code(), text }
    }
}

impl Imported {
    #[track_caller]
    pub fn assert_lists(&self, words: &str) {
        let list = self.report["not_carried_over"].to_string();
        assert!(list.contains(words), "{words:?} is not in {list}");
    }

    /// The position of the first step on a host that runs a command with these words.
    #[track_caller]
    pub fn position(&self, host: &str, words: &str) -> (usize, usize) {
        let steps = self.report["steps"].as_array().unwrap();
        let in_step = |step: &Value| {
            let is_there = host.is_empty() || step["hosts"].as_array()?.contains(&host.into());
            let commands = step["run"].as_array().filter(|_| is_there)?;
            commands.iter().position(|command| command.as_str().unwrap().contains(words))
        };
        let found = steps.iter().enumerate().find_map(|(index, step)| Some((index, in_step(step)?)));
        found.unwrap_or_else(|| panic!("no step runs {words:?} on {host}: {:#}", self.report["steps"]))
    }
}

/// Turns a host's unit into a static pod that sees `/etc/kubernetes`, and `mounts` as (outside, inside).
pub fn into_pod(tree: &Tree, host: &str, program: &str, mounts: &[(&str, &str)]) {
    let unit = format!("etc/systemd/system/{program}.service");
    let (text, version) = if program == "etcd" {
        (tree.old(host, ETCD_ENV), "3.5.16-0")
    } else {
        (tree.old(host, &unit), "v1.34.3")
    };
    let variable = |word: &str| {
        let (name, value) = word.strip_prefix("ETCD_")?.split_once('=')?;
        Some(format!("--{}={value}", name.to_lowercase().replace('_', "-")))
    };
    let flags = text
        .split_whitespace()
        .filter_map(|word| variable(word).or(word.starts_with("--").then(|| word.into())));
    let mounts = [&[("/etc/kubernetes", "/etc/kubernetes")], mounts].concat();
    let named = || mounts.iter().enumerate().map(|(index, mount)| (format!("v{index}"), mount));
    let pod = serde_json::json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": { "name": program },
        "spec": {
            "hostNetwork": true,
            "containers": [{
                "name": program,
                "image": format!("images.example.test/{program}:{version}"),
                "command": std::iter::once(program.to_owned()).chain(flags).collect::<Vec<_>>(),
                "volumeMounts": Value::from_iter(named().map(|(name, mount)| serde_json::json!({ "name": name, "mountPath": mount.1 }))),
            }],
            "volumes": Value::from_iter(named().map(|(name, mount)| serde_json::json!({ "name": name, "hostPath": { "path": mount.0 } }))),
        },
    });
    tree.put(
        host,
        &format!("etc/kubernetes/manifests/{program}.yaml"),
        &serde_yaml::to_string(&pod).unwrap(),
    );
    tree.remove(host, &unit);
    if program == "etcd" {
        tree.remove(host, ETCD_ENV);
    }
}
