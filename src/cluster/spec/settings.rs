//! A program's `args`, `config` and `files`.

use std::collections::BTreeMap;

use serde_json::{Map, Number, Value as Json};
use toml::de::DeValue;

use super::installer::Installer;
use super::tree::{Key, Kind, Table, Value};
use super::{ExtraFile, Preset, args, files, reserved};
use crate::release::{Etcd, Kubernetes, Program};

pub const ARGS: Key = Key::new("args", Kind::AnyTable)
    .shared_as("args")
    .about("Flags, by name without dashes. A list or a table is joined with commas.");
pub const CONFIG: Key =
    Key::new("config", Kind::AnyTable).shared_as("config").about("Merged into the program's config file.");
pub const FILES: Key = Key::new("files", Kind::Map(&files::FILE))
    .shared_as("files")
    .about("More files for this program, by absolute path on the host. Under kubeadm they are mounted too.");

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// By flag name without dashes. Several values mean that the flag is repeated.
    pub args: BTreeMap<String, Vec<String>>,
    /// Merged into the program's config file.
    pub config: Map<String, Json>,
    /// By path on the host.
    pub files: BTreeMap<String, ExtraFile>,
}

impl Settings {
    /// The value that a flag ends up with.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.args.get(name)?.last().map(String::as_str)
    }

    /// Of a setting that is both a flag and a field of the config. The flag wins.
    pub fn word(&self, flag: &str, field: &str) -> Option<&str> {
        self.flag(flag).or_else(|| self.config.get(field)?.as_str())
    }

    /// Likewise.
    pub fn switch(&self, flag: &str, field: &str) -> Option<bool> {
        self.flag(flag).map(|value| value == "true").or_else(|| self.config.get(field)?.as_bool())
    }

    /// Of a kubelet's settings.
    pub fn kubelet_port(&self) -> u16 {
        let in_config = || u16::try_from(self.config.get("port")?.as_u64()?).ok();
        self.flag("port").and_then(|port| port.parse().ok()).or_else(in_config).unwrap_or(10250)
    }

    pub fn overlay(&mut self, other: &Self) {
        self.args.extend(other.args.clone());
        self.files.extend(other.files.clone());
        merge_config(&mut self.config, &other.config);
    }

    /// About how many bytes these add to the files of a host.
    pub(super) fn size(&self) -> usize {
        let args =
            self.args.iter().flat_map(|(name, values)| values.iter().map(|value| name.len() + value.len()));
        let files =
            self.files.iter().map(|(path, file)| path.len() + file.text.as_ref().map_or(0, String::len));
        args.chain(files).sum::<usize>() + serde_json::to_vec(&self.config).map_or(0, |json| json.len())
    }
}

/// Tables merge key by key; anything else is replaced.
pub fn merge_config(base: &mut Map<String, Json>, other: &Map<String, Json>) {
    for (key, value) in other {
        match (base.get_mut(key), value) {
            (Some(Json::Object(base)), Json::Object(other)) => merge_config(base, other),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

/// The name of a program's table in the spec.
pub fn table_name(program: Program) -> &'static str {
    match program {
        Program::Etcd => "etcd",
        Program::Apiserver => "apiserver",
        Program::ControllerManager => "controller_manager",
        Program::Scheduler => "scheduler",
        Program::Kubelet => "kubelet",
        Program::Proxy => "proxy",
    }
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub installer: &'a Installer,
    pub etcd: Option<Etcd>,
    pub preset: &'a Preset,
    /// The settings are one host's own.
    pub is_host: bool,
}

/// Reads those of `ARGS`, `CONFIG` and `FILES` that the table declares.
pub fn read(table: &Table<'_>, program: Program, scope: &Scope<'_>) -> Settings {
    let get = |key: Key| table.declares(key.name).then(|| table.get(key.name)).flatten();
    let config = |value: Value<'_>| {
        can_deliver_config(&value, program, scope).map(|()| fields(&value, "", Some(program)))
    };
    Settings {
        args: get(ARGS).and_then(|value| args::read(&value, program, scope)).unwrap_or_default(),
        config: get(CONFIG).and_then(config).unwrap_or_default(),
        files: get(FILES).and_then(|value| files::read(&value, program, scope.installer)).unwrap_or_default(),
    }
}

fn can_deliver_config(value: &Value<'_>, program: Program, scope: &Scope<'_>) -> Option<()> {
    let (installer, is_kubeadm_host) = (scope.installer, scope.is_host && scope.installer.is_kubeadm());
    match program {
        Program::Kubelet if is_kubeadm_host => {
            installer.needs(value, Kubernetes::kubeadm_patches_kubelet, "kubeadm's patches for the kubelet")
        }
        Program::Kubelet => {
            installer.needs(value, Kubernetes::kubelet_has_config_file, "a KubeletConfiguration")
        }
        Program::Proxy if is_kubeadm_host => {
            installer.needs_systemd(value, "kubeadm gives every kube-proxy the same config")
        }
        Program::Proxy => {
            installer.needs(value, Kubernetes::proxy_has_config_file, "a KubeProxyConfiguration")
        }
        _ if is_kubeadm_host => {
            installer.needs_systemd(value, "under kubeadm, schedulers share `scheduler.config`")
        }
        _ => installer.needs(value, Kubernetes::scheduler_has_stable_config, "KubeSchedulerConfiguration v1"),
    }
}

/// A config of which no field is reserved.
pub fn free_fields(value: &Value<'_>) -> Map<String, Json> {
    fields(value, "", None)
}

fn fields(value: &Value<'_>, prefix: &str, program: Option<Program>) -> Map<String, Json> {
    let field = |(key, value): (&str, Value<'_>)| {
        let path = format!("{prefix}{key}");
        if let Some(program) = program
            && let Some(help) = reserved::field(program, &path, value.raw().is_table())
        {
            value.key_error(format!("`{path}` of {program} is derived from the spec"), help);
            return None;
        }
        Some((key.to_owned(), json(&value, &format!("{path}."), program)?))
    };
    value.entries().into_iter().filter_map(field).collect()
}

fn json(value: &Value<'_>, prefix: &str, program: Option<Program>) -> Option<Json> {
    match value.raw() {
        DeValue::String(_) => value.text().map(Json::from),
        DeValue::Integer(_) => value.integer().map(Json::from),
        DeValue::Boolean(truth) => Some(Json::from(*truth)),
        DeValue::Float(number) => {
            let number = number.as_str().parse().ok().and_then(Number::from_f64).map(Json::Number);
            number.or_else(|| {
                value.reject(format!("`{}` is not a finite number", value.path), "write a plain number")
            })
        }
        DeValue::Array(_) => value.list(|item| json(item, prefix, program)).map(Json::Array),
        DeValue::Table(_) => Some(Json::Object(fields(value, prefix, program))),
        DeValue::Datetime(_) => value.expected("text", "put the value in double quotes"),
    }
}
