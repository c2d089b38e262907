//! `[system]`, `[containerd]` and `[registry]`: what lies under a kubelet, and where its images come from.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

use super::installer::Installer;
use super::tree::{Key, Kind, Table, Value};
use super::{settings, values};
use crate::base::version::Version;
use crate::base::{Refusal, refuse};
use crate::release::{self, Kubernetes};

pub const SYSTEM: &[Key] = &[Key::new("prepare", Kind::Boolean)
    .default("false")
    .about("Check the hosts, install packages, set the kernel, turn swap off, and run containerd.")];

pub const CONTAINERD: &[Key] = &[
    Key::new("version", Kind::Text)
        .example("2.1.4")
        .about("From `programs.source`. By default, the distribution's package."),
    Key::new("config", Kind::AnyTable).about(
        "Merged into its config.toml, which has `version = 3` from containerd 2 on, and otherwise `version = 2`.",
    ),
];

pub const REGISTRY: &[Key] = &[
    Key::new("images", Kind::Text)
        .example("registry.example.test/k8s")
        .about("Where Kubernetes' own images, pause and CoreDNS come from."),
    Key::new("mirrors", Kind::Map(&MIRRORS)).about("By registry, like \"docker.io\"."),
];

const MIRRORS: Key =
    Key::new("REGISTRY", Kind::TEXTS).about("The URLs that containerd tries first, in order.");

#[derive(Debug, Default)]
pub struct Containerd {
    /// None for the distribution's, whichever that is.
    pub version: Option<Version>,
    pub config: Map<String, Json>,
}

impl Containerd {
    /// Every release from 1.3 on reads form 2.
    pub fn config_form(&self) -> u8 {
        self.version.map_or(2, |version| release::Containerd(version).config_form())
    }
}

#[derive(Debug, Default)]
pub struct Registry {
    pub images: Option<String>,
    pub mirrors: BTreeMap<String, Vec<String>>,
}

impl Registry {
    /// One of Kubernetes' own images.
    pub fn image(&self, release: Kubernetes, name: &str, tag: &str) -> String {
        format!("{}/{name}:{tag}", self.images.as_deref().unwrap_or(release.default_registry()))
    }

    /// The public image that one of the user's registry is a copy of.
    pub fn original(&self, release: Kubernetes, image: &str) -> Option<String> {
        let name = image.strip_prefix(self.images.as_deref()?)?.strip_prefix('/')?;
        let folder = if name.starts_with("coredns:v") { "coredns/" } else { "" };
        Some(format!("{}/{folder}{name}", release.default_registry()))
    }

    pub fn pause(&self, release: Kubernetes) -> String {
        self.image(release, "pause", &release.kubeadm_pairing().pause)
    }
}

pub fn prepares(system: Table<'_>, installer: &Installer) -> bool {
    system.read_or_default("prepare", |value| {
        let prepares = value.boolean()?;
        if prepares {
            installer.needs(
                value,
                Kubernetes::kubelet_suits_containerd,
                "a kubelet that suits containerd",
            )?;
        }
        Some(prepares)
    })
}

pub fn containerd(value: &Value<'_>, installer: &Installer) -> Option<Containerd> {
    installer.needs(value, Kubernetes::kubelet_suits_containerd, "a kubelet that suits containerd")?;
    let table = value.table();
    let version = table.read("version", |value| version(value, installer));
    let mut containerd = Containerd { version, config: Map::new() };
    if let Some(value) = table.get("config") {
        containerd.config = settings::free_fields(&value);
        check_form(&value, &containerd);
        check_no_secret(&value);
    }
    Some(containerd)
}

fn version(value: &Value<'_>, installer: &Installer) -> Option<Version> {
    let version = value.parse(values::full_version)?;
    if !release::Containerd(version).can_be_rendered() {
        return value
            .reject(format!("clustergen cannot render containerd {version}"), "use a release from 1.6 on");
    }
    if let Some(kubernetes) = installer.kubernetes.filter(|one| !release::Containerd(version).serves(*one)) {
        let message = format!("containerd {version} and Kubernetes {kubernetes} share no version of CRI");
        return value.reject(message, "use containerd 1.7");
    }
    Some(version)
}

/// containerd ignores the tables of another form without a word.
fn check_form(config: &Value<'_>, containerd: &Containerd) {
    const ONLY_IN_3: [&str; 2] = ["io.containerd.cri.v1.runtime", "io.containerd.cri.v1.images"];
    const MOVED_IN_3: [&str; 4] = ["containerd", "cni", "registry", "sandbox_image"];
    let form = containerd.config_form();
    for (key, value) in config.entries() {
        if key == "version" && containerd.config.get(key).is_some_and(|stated| *stated != form) {
            value.key_error(format!("the rendered config has `version = {form}`"), "remove this line");
        }
        if key != "plugins" || !value.raw().is_table() {
            continue;
        }
        for (plugin, table) in value.entries().into_iter().filter(|(_, table)| table.raw().is_table()) {
            let moved = || table.entries().into_iter().any(|(key, _)| MOVED_IN_3.contains(&key));
            let help = match form {
                _ if !plugin.starts_with("io.containerd.") => {
                    "write the plugin's whole name in quotes, like `plugins.\"io.containerd.grpc.v1.cri\"`"
                }
                2 if ONLY_IN_3.contains(&plugin) => {
                    "put it under `plugins.\"io.containerd.grpc.v1.cri\"`, or set `containerd.version` to 2.0 or later"
                }
                3 if plugin == "io.containerd.grpc.v1.cri" && moved() => {
                    "put it under `plugins.\"io.containerd.cri.v1.runtime\"` or `plugins.\"io.containerd.cri.v1.images\"`"
                }
                _ => continue,
            };
            table.key_error(
                format!("containerd does not read this table in a config of version {form}"),
                help,
            );
        }
    }
}

/// The rendered file is public, and goes to git.
fn check_no_secret(table: &Value<'_>) {
    for (key, value) in table.raw().is_table().then(|| table.entries()).into_iter().flatten() {
        let names_secret =
            ["auth", "authorization", "identitytoken", "password"].contains(&&*key.to_lowercase());
        if names_secret && !value.raw().is_table() && value.raw().as_str() != Some("") {
            let help = "give the kubelet the login: `kubelet.files.\"/var/lib/kubelet/config.json\"`, with `private = true`";
            value.key_error("this secret would be written to a public file", help);
        }
        check_no_secret(&value);
    }
}

pub fn registry(table: Table<'_>, runs_containerd: bool) -> Registry {
    let mirrors = table.read("mirrors", |value| {
        if !runs_containerd {
            let help = "set `system.prepare = true`, or put them in containerd's config yourself";
            value.warning("the mirrors have no effect, since the spec does not configure containerd", help);
        }
        let of_registry = |(name, urls): (&str, Value<'_>)| {
            if urls.raw().is_table() {
                let help = "put a registry's name in quotes, like `\"docker.io\" = [...]`";
                urls.key_error(format!("TOML reads the dot after `{name}` as a table inside a table"), help);
                return None;
            }
            let name = match name {
                "_default" => Some(name.to_owned()),
                _ => urls.check_key(values::plain_name(name, "-.:")),
            };
            name.zip(urls.non_empty_list(|url| url.parse(values::web_url)))
        };
        Some(value.entries().into_iter().filter_map(of_registry).collect())
    });
    Registry { images: table.parse("images", repository), mirrors: mirrors.unwrap_or_default() }
}

fn repository(text: &str) -> Result<String, Refusal> {
    let text = text.trim().trim_end_matches('/');
    let (_, path) = text.split_once('/').unwrap_or_default();
    if !values::is_word(text, "-_./:")
        || path.contains(|c: char| c == ':' || c.is_uppercase())
        || text.contains("//")
    {
        let help = "write a host and a path in lower case, without `https://` or a tag, like \"registry.example.test/k8s\"";
        return refuse(format!("{text:?} is no place for images"), help);
    }
    Ok(text.to_owned())
}
