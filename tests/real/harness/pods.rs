//! Static pod manifests, read as far as they decide how a program starts.

use serde::Deserialize;

use super::service::{Service, Volume};

#[derive(Deserialize)]
struct Pod {
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    containers: Vec<Container>,
    #[serde(default)]
    volumes: Vec<PodVolume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    command: Vec<String>,
    args: Vec<String>,
    env: Vec<Variable>,
    volume_mounts: Vec<Mount>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    #[serde(default)]
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mount {
    name: String,
    mount_path: String,
    #[serde(default)]
    read_only: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodVolume {
    name: String,
    host_path: Option<HostPath>,
}

#[derive(Deserialize)]
struct HostPath {
    path: String,
    #[serde(default, rename = "type")]
    kind: String,
}

pub fn read(manifest: &str) -> Result<Service, String> {
    let Pod { spec } = serde_yaml::from_str(manifest).map_err(|error| error.to_string())?;
    let container = spec.containers.into_iter().next().ok_or("the pod has no container")?;
    if container.command.is_empty() {
        return Err("the container has no command".into());
    }
    let mut volumes = Vec::new();
    for Mount { name, mount_path, read_only } in container.volume_mounts {
        let volume = spec.volumes.iter().find(|volume| volume.name == name);
        if let Some(HostPath { path, kind }) = &volume.ok_or(format!("no volume is named {name}"))?.host_path
        {
            volumes.push(Volume { kind: kind.clone(), read_only, source: path.clone(), target: mount_path });
        }
    }
    volumes.sort_by(|a, b| a.target.cmp(&b.target));
    let env: Vec<_> = container.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
    let expand = |word: &String| {
        let pieces = word.split("$$").map(|piece| {
            env.iter()
                .fold(piece.to_owned(), |text, (name, value)| text.replace(&format!("$({name})"), value))
        });
        pieces.collect::<Vec<_>>().join("$")
    };
    let argv = container.command.iter().chain(&container.args).map(expand).collect();
    Ok(Service { argv, env: env.into_iter().collect(), volumes: Some(volumes), ..Service::default() })
}
