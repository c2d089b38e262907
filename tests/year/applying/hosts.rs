//! Hosts that run a render, as the stand-in for ssh reports them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use clustergen::base::digest::sha256;
use clustergen::cluster::live::object_path;
use clustergen::cluster::render::manifest::Manifest;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// Has `command` find the stand-in, and the hosts in `folder`.
pub fn connect<'a>(command: &'a mut Command, folder: &Path) -> &'a mut Command {
    command
        .env("HOSTS", folder)
        .env("PATH", format!("{}/bin:{}", folder.display(), std::env::var("PATH").unwrap()))
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Fills `folder` with hosts that were set up by hand from `rendered`, and are all healthy.
pub fn start(rendered: &Path, folder: &Path) {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder.join("bin")).unwrap();
    symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/year/applying/ssh.sh"), folder.join("bin/ssh"))
        .unwrap();
    let read = |path: &str| fs::read_to_string(rendered.join(path)).unwrap();
    let manifest = Manifest::parse(&read(".clustergen/manifest"));
    let members =
        manifest.services.keys().filter(|host| manifest.service(host, "etcd").is_some()).map(|host| {
            let env = read(&format!("hosts/{host}/etc/etcd/etcd.env"));
            let url = env.lines().find_map(|line| line.strip_prefix("ETCD_LISTEN_PEER_URLS=")).unwrap();
            format!("{}, started, {host}, {url}, , false\n", hex::encode(host))
        });
    let members: String = members.collect();
    for host in manifest.services.keys() {
        write(&folder.join(host), &survey(rendered, &manifest, host, &members));
    }
    for path in manifest.files.keys().filter(|path| path.starts_with("cluster/")) {
        for document in serde_yaml::Deserializer::from_str(&read(path)) {
            let object = Value::deserialize(document).unwrap();
            write(&folder.join(format!("api{}.json", object_path(&object))), &object.to_string());
        }
    }
    let node = |host: &String| {
        let marks = manifest.marks(host).cloned().unwrap_or_default();
        let labels = marks.labels.iter().filter_map(|label| label.split_once('='));
        let taints = marks.taints.iter().filter_map(|taint| taint.split_once("=:"));
        json!({
            "metadata": { "name": host, "labels": labels.map(|(key, value)| (key.into(), value.into())).collect::<Map<_, _>>() },
            "status": { "conditions": [{ "type": "Ready", "status": "True" }] },
            "spec": { "taints": taints.map(|(key, effect)| json!({ "key": key, "effect": effect })).collect::<Value>() },
        })
    };
    let nodes: Value = manifest.services.keys().map(node).collect();
    write(&folder.join("api/api/v1/nodes.json"), &json!({ "items": nodes }).to_string());
}

fn survey(rendered: &Path, manifest: &Manifest, host: &str, members: &str) -> String {
    let (mut sums, mut modes, mut parts) = (String::new(), String::new(), Vec::new());
    for (path, _) in manifest.files_on(host) {
        let file = rendered.join(format!("hosts/{host}{path}"));
        let text = fs::read_to_string(&file).unwrap();
        sums += &format!("{}  {path}\n", sha256(text.as_bytes()));
        modes += &format!("{:o} 0 100 {path}\n", fs::metadata(file).unwrap().permissions().mode() & 0o777);
        if path.ends_with(".crt") || path.ends_with(".pub") || path.ends_with("kubelet.conf") {
            parts.push(format!("text {path}\n{text}"));
        } else if path.ends_with("etcd.env") {
            let rest: String =
                text.split_inclusive('\n').filter(|line| !line.starts_with("ETCD_INITIAL_CLUSTER")).collect();
            parts.push(format!("text {path}\n{}  -", sha256(rest.as_bytes())));
        } else if path.ends_with("encryption.yaml") {
            let lines = text.lines().map(|line| line.trim_start_matches([' ', '-']).trim_end_matches(" {}"));
            let named = lines.filter(|line| {
                ["name:", "secretbox:", "identity:"].iter().any(|start| line.starts_with(start))
            });
            parts.push(format!("text {path}\n{}", named.collect::<Vec<_>>().join("\n")));
        }
    }
    for service in &manifest.services[host] {
        let (name, version) = (&service.name, &service.version);
        if manifest.file_on(host, &format!("/etc/systemd/system/{name}.service")).is_some()
            || name == "kubelet"
        {
            parts.push(format!("unit {name}\nLoadState=loaded\nActiveState=active\nSince=200\nv{version}"));
        } else if name != "kube-proxy" {
            parts.push(format!("text /etc/kubernetes/manifests/{name}.yaml\nimage: {name}:v{version}"));
        }
        parts.extend([
            format!("program {name}\n/usr/local/bin/{name}\nv{version}"),
            format!("passing {name}"),
        ]);
        match name.as_str() {
            "etcd" => parts.extend([format!("members\n{members}"), "etcd-data".into()]),
            "kubelet" => parts.extend([
                format!("program kubeadm\n/usr/bin/kubeadm\nv{version}"),
                "text /var/lib/kubelet/config.yaml".into(),
            ]),
            _ => {}
        }
    }
    parts.extend(["curl", "crictl", "etcdctl"].map(|tool| format!("program {tool}\n/usr/bin/{tool}")));
    format!("\n@@ sums\n{sums}\n@@ modes\n{modes}\n@@ {}\n", parts.join("\n@@ "))
}
