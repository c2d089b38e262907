//! containerd, with one whole config: an imported file would replace a plugin's table, and not add to it.

use serde_json::{Map, Value, json};

use super::{Package, Probe, Publisher, Service, Start};
use crate::cluster::render::systemd::CONTAINERD_UNIT;
use crate::cluster::render::{Output, Setup};
use crate::cluster::spec::{Cluster, Settings, merge_config};
use crate::cluster::templates;
use crate::release::Program;

pub const CONTAINERD: &Service = &Service {
    runs_on: |on| on.cluster.containerd.is_some() && on.host.runs(Program::Kubelet),
    binaries: |service, on, _| {
        let names = ["containerd", "containerd-shim-runc-v2", "ctr"];
        version(on.cluster)
            .iter()
            .flat_map(|stated| names.map(|name| service.binary(name, stated, RELEASES)))
            .collect()
    },
    packages: |cluster| {
        if version(cluster).is_some() { vec![Package::RUNC] } else { vec![Package::CONTAINERD] }
    },
    version: |cluster, _| version(cluster).unwrap_or_else(|| "any".into()),
    configure,
    unit,
    // It also runs when its CRI plugin has refused the config. `ctr` would wait long for one that does not run.
    health: |_, _| {
        Probe::Command("systemctl is-active containerd && ctr plugins ls id==cri | grep -w ok".into())
    },
    left_behind: &["/etc/containerd/"],
    ..Service::new("containerd", Start::BeforeEtcd)
};

pub const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";
const REGISTRIES: &str = "/etc/containerd/certs.d";
const RELEASES: &Publisher = &Publisher {
    folder: "https://github.com/containerd/containerd/releases/download/v{version}",
    file: "containerd{static}-{version}-linux-{arch}.tar.gz",
    checksum: "{file}.sha256sum",
    member: Some("bin/{name}"),
};

/// Where the spec states one.
pub fn version(cluster: &Cluster) -> Option<String> {
    Some(cluster.containerd.as_ref()?.version?.to_string())
}

fn configure(setup: &mut Setup<'_>, _: &mut Settings) {
    let cluster = setup.cluster;
    let Some(stated) = &cluster.containerd else { return };
    let kubelet = cluster.settings_on(setup.host, Program::Kubelet);
    let is_systemd = kubelet.word("cgroup-driver", "cgroupDriver").is_none_or(|driver| driver == "systemd");
    let runc = json!({ "runtime_type": "io.containerd.runc.v2", "options": { "SystemdCgroup": is_systemd } });
    let runtimes = json!({ "default_runtime_name": "runc", "runtimes": { "runc": runc } });
    let (pause, registry) =
        (cluster.registry.pause(cluster.kubernetes), json!({ "config_path": REGISTRIES }));
    // Both forms look for CNI in /opt/cni/bin and /etc/cni/net.d, but Debian's build has another default.
    let cni = json!({ "bin_dir": "/opt/cni/bin", "conf_dir": "/etc/cni/net.d" });
    let plugins = if stated.config_form() == 2 {
        let cri = json!({ "sandbox_image": pause, "cni": cni, "containerd": runtimes, "registry": registry });
        json!({ "io.containerd.grpc.v1.cri": cri })
    } else {
        json!({
            "io.containerd.cri.v1.images": { "pinned_images": { "sandbox": pause }, "registry": registry },
            "io.containerd.cri.v1.runtime": { "containerd": runtimes },
        })
    };
    let mut config =
        Map::from_iter([("version".into(), stated.config_form().into()), ("plugins".into(), plugins)]);
    merge_config(&mut config, &stated.config);
    yield_to_old_registry_settings(&mut config, cluster);
    // The spec's values came from TOML, so they fit it.
    setup.file(CONTAINERD_CONFIG, Output::with_notice(&toml::to_string(&config).unwrap_or_default()));

    for (registry, urls) in &cluster.registry.mirrors {
        let host = |url: &String| {
            // Otherwise containerd adds /v2 to the path.
            let whole_path = if url.contains("/v2/") { "override_path = true\n" } else { "" };
            format!("\n[host.\"{url}\"]\ncapabilities = [\"pull\", \"resolve\"]\n{whole_path}")
        };
        // It is read at each pull.
        let text: String = urls.iter().map(host).collect();
        setup.inert_file(format!("{REGISTRIES}/{registry}/hosts.toml"), Output::with_notice(&text));
    }
}

/// containerd refuses `config_path` beside `mirrors`. Where the spec has both kinds, lint says so.
fn yield_to_old_registry_settings(config: &mut Map<String, Value>, cluster: &Cluster) {
    let plugins =
        config.get_mut("plugins").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
    for registry in plugins.filter_map(|plugin| plugin.get_mut("registry")?.as_object_mut()) {
        let is_ours = registry.get("config_path").is_some_and(|path| path == REGISTRIES);
        if is_ours && registry.contains_key("mirrors") && cluster.registry.mirrors.is_empty() {
            registry.shift_remove("config_path");
        }
    }
}

/// Otherwise its package brings one.
fn unit(setup: &mut Setup<'_>) {
    if let Some(version) = version(setup.cluster).filter(|_| setup.cluster.programs.is_some()) {
        let text = templates::render("containerd-unit", &json!({ "version": version }));
        setup.settings_file(CONTAINERD_UNIT, Output::public(text));
    }
}
