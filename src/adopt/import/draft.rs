//! The spec while it is being put together, and its text.

use std::collections::BTreeMap;
use std::io;

use super::survey::Survey;
use super::{SPEC_FILE, SourceFile, unimportable};
use crate::base::{FileSet, Refusal, Severity};
use crate::cluster::spec::{self, Cluster, Install};
use crate::release::{Etcd, Kubernetes};

const HEADER: &str = "# Made by `clustergen import`, and yours to edit from now on.\nschema = 1\n";
/// In the order in which they are written.
const TABLES: [&str; 13] = [
    "cluster",
    "network",
    "balancer",
    "registry",
    "pki",
    "dns",
    "etcd",
    "apiserver",
    "controller_manager",
    "scheduler",
    "kubelet",
    "proxy",
    "containerd",
];

pub struct Draft {
    pub name: String,
    kubernetes: Kubernetes,
    etcd: Etcd,
    /// The lines of each table.
    tables: BTreeMap<&'static str, String>,
    hosts: BTreeMap<String, String>,
    pub sources: BTreeMap<String, SourceFile>,
}

impl Draft {
    pub fn new(name: String, survey: &Survey<'_>) -> Self {
        let (tables, hosts, sources) = Default::default();
        let mut draft =
            Self { name, kubernetes: survey.kubernetes, etcd: survey.etcd, tables, hosts, sources };
        draft.set("etcd", &["version"], survey.etcd.to_string());
        draft
    }

    pub fn set(&mut self, table: &'static str, key: &[&str], value: impl Into<toml::Value>) {
        *self.tables.entry(table).or_default() += &line(key, &value.into());
    }

    pub fn set_on(&mut self, host: &str, key: &[&str], value: impl Into<toml::Value>) {
        *self.hosts.entry(host.to_owned()).or_default() += &line(key, &value.into());
    }

    pub fn text(&self, install: Install) -> String {
        let mut text = HEADER.to_owned();
        for table in TABLES {
            let own = self.tables.get(table).map_or("", String::as_str);
            if table == "cluster" {
                text += &format!("\n[cluster]\n{}{own}", self.identity(&self.name, install));
            } else if !own.is_empty() {
                text += &format!("\n[{table}]\n{own}");
            }
        }
        for (name, lines) in &self.hosts {
            text += &format!("\n[hosts.{}]\n{lines}", key_part(name));
        }
        text
    }

    fn identity(&self, name: &str, install: Install) -> String {
        line(&["name"], &name.into())
            + &line(&["kubernetes"], &self.kubernetes.to_string().into())
            + &line(&["install"], &install.name().into())
    }

    pub fn cluster(&self, install: Install) -> Result<Cluster, Refusal> {
        self.parse(self.text(install)).map_err(|problems| {
            unimportable(format!("a spec cannot describe this cluster: {}", problems.join("; ")))
        })
    }

    /// Why a spec would not take this entry, if it would not. Asking keeps the spec's rules in one place.
    pub fn objection(&self, install: Install, key: &[&str], value: &toml::Value) -> Option<String> {
        let text = format!(
            "schema = 1\netcd.version = \"{}\"\nhosts.a.addresses = [\"192.0.2.1\"]\n{}[cluster]\n{}",
            self.etcd,
            line(key, value),
            self.identity("a", install),
        );
        self.parse(text).err()?.into_iter().next()
    }

    fn parse(&self, text: String) -> Result<Cluster, Vec<String>> {
        let read = |path: &str| Ok(self.sources.get(path).ok_or(io::ErrorKind::NotFound)?.text.clone());
        let files = FileSet::from_iter([(SPEC_FILE, text.into_bytes())]);
        let parsed = files.iter().map(|file| spec::parse(file, &read)).next().ok_or_else(Vec::new)?;
        let errors = parsed.findings.into_iter().filter(|finding| finding.severity == Severity::Error);
        parsed.cluster.ok_or_else(|| errors.map(|finding| finding.message).collect())
    }
}

fn line(key: &[&str], value: &toml::Value) -> String {
    format!("{} = {value}\n", key.iter().map(|part| key_part(part)).collect::<Vec<_>>().join("."))
}

fn key_part(text: &str) -> String {
    let is_bare = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    // A JSON string is also a TOML string, and never one of several lines.
    if is_bare { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

pub fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
