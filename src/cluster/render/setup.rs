//! One service on one host: its flags, its config and the files that they name. Both installers start from this.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::kubeconfig::{self, Embedding, Part};
use super::manifest::NodeRecord;
use super::registration::{LABELS_FLAG, Marks, TAINTS_FIELD, TAINTS_FLAG};
use super::services::{KUBELET, Probe, Service};
use super::{Inputs, Installed, Output};
use crate::base::digest::short_digest;
use crate::base::yaml;
use crate::cluster::keys::{Authority, Store};
use crate::cluster::lock::LockedCluster;
use crate::cluster::pki::Leaf;
use crate::cluster::spec::{Cluster, Host, Settings, merge_config};

pub struct Setup<'a> {
    pub cluster: &'a Cluster,
    pub locked: &'a LockedCluster,
    pub store: &'a Store,
    pub host: &'a Host,
    pub service: &'static Service,
    /// By name without dashes. Several values repeat the flag.
    pub flags: BTreeMap<String, Vec<String>>,
    /// The path and content of its config file.
    pub config: Option<(&'static str, Map<String, Value>)>,
    /// By path on the host. A flag gets its path from the call that adds the file, so that none is left out.
    pub files: Vec<(String, Output)>,
    pub inert_files: Vec<String>,
    pub settings_files: Vec<String>,
    pub kubeadm_args: Option<String>,
    health: Probe,
}

impl<'a> Setup<'a> {
    /// With the user's settings for this host.
    pub(super) fn new(inputs: Inputs<'a>, host: &'a Host, service: &'static Service) -> Self {
        let settings = service.program().map(|program| inputs.cluster.settings_on(host, program));
        Self::with(inputs, host, service, settings.unwrap_or_default())
    }

    /// With only the settings that all hosts share.
    pub(super) fn shared(inputs: Inputs<'a>, host: &'a Host, service: &'static Service) -> Self {
        let settings = service.program().and_then(|program| inputs.cluster.settings.get(&program));
        Self::with(inputs, host, service, settings.cloned().unwrap_or_default())
    }

    fn with(inputs: Inputs<'a>, host: &'a Host, service: &'static Service, mut settings: Settings) -> Self {
        let mut setup = Self {
            cluster: inputs.cluster,
            locked: inputs.locked,
            store: inputs.store,
            host,
            service,
            flags: BTreeMap::new(),
            config: None,
            files: Vec::new(),
            inert_files: Vec::new(),
            settings_files: Vec::new(),
            kubeadm_args: None,
            health: Probe::UnitRuns,
        };
        (service.configure)(&mut setup, &mut settings);
        setup.health = (service.health)(&setup, &settings);
        setup.apply(settings);
        setup
    }

    pub(super) fn inputs(&self) -> Inputs<'a> {
        Inputs { cluster: self.cluster, locked: self.locked, store: self.store }
    }

    pub fn flag(&mut self, name: &str, value: impl ToString) {
        self.flags.insert(name.to_owned(), vec![value.to_string()]);
    }

    pub fn configure(&mut self, path: &'static str, config: Value) {
        if let Value::Object(config) = config {
            merge_config(&mut self.config.get_or_insert((path, Map::new())).1, &config);
        }
    }

    /// Adds a file, and returns its path.
    pub fn file(&mut self, path: impl Into<String>, output: Output) -> String {
        let path = path.into();
        self.files.push((path.clone(), output));
        path
    }

    /// Adds a file that only carries the flags or config.
    pub fn settings_file(&mut self, path: impl Into<String>, output: Output) {
        let path = path.into();
        self.settings_files.push(path.clone());
        self.inert_file(path, output);
    }

    /// Adds a file that the program itself never reads.
    pub fn inert_file(&mut self, path: impl Into<String>, output: Output) {
        let path = self.file(path, output);
        self.inert_files.push(path);
    }

    pub fn file_flag(&mut self, name: &str, path: &str, output: Output) {
        let path = self.file(path, output);
        self.flag(name, path);
    }

    /// Adds everything that is trusted for a CA, and returns the path.
    pub fn trust(&mut self, authority: Authority) -> String {
        self.file(format!("{}.crt", authority.stem()), Output::public(self.store.bundle(authority)))
    }

    pub fn trust_flag(&mut self, name: &str, authority: Authority) {
        let path = self.trust(authority);
        self.flag(name, path);
    }

    /// Adds this host's certificate and key, and returns their paths.
    pub fn pair(&mut self, leaf: &Leaf) -> (String, String) {
        let issued = self.store.leaves.get(&leaf.id(self.host));
        let (cert, key) = issued.map_or(("", ""), |issued| (&issued.cert, &issued.key));
        let stem = leaf.stem();
        let cert = self.file(format!("{stem}.crt"), Output::public(cert));
        (cert, self.file(format!("{stem}.key"), Output::private(key)))
    }

    pub fn pair_flags(&mut self, cert_flag: &str, key_flag: &str, leaf: &Leaf) {
        let (cert, key) = self.pair(leaf);
        self.flag(cert_flag, cert);
        self.flag(key_flag, key);
    }

    /// Adds `/etc/kubernetes/NAME.conf` with the files that it names, and returns its path.
    pub fn kubeconfig(&mut self, name: &str, server: &str, leaf: &Leaf) -> String {
        let (inputs, stem) = (self.inputs(), leaf.stem());
        let embedding = Embedding::of(inputs.cluster, self.host, name);
        let issued = inputs.store.leaves.get(&leaf.id(self.host)).cloned().unwrap_or_default();
        let bundle = inputs.store.bundle(Authority::Cluster);
        let authority = match embedding {
            Embedding::Nothing => Part::Path(self.trust(Authority::Cluster)),
            _ => Part::Embedded(&bundle),
        };
        let (cert_path, cert) = (format!("{stem}.crt"), Output::public(&issued.cert));
        let cert = if embedding >= Embedding::Certificate {
            // A public copy, so that a clone without secrets can still check it.
            self.inert_file(cert_path, cert);
            Part::Embedded(&issued.cert)
        } else {
            Part::Path(self.file(cert_path, cert))
        };
        let key = match embedding {
            Embedding::Key => Part::Embedded(&issued.key),
            _ => Part::Path(self.file(format!("{stem}.key"), Output::private(&issued.key))),
        };
        let user = leaf.user(&inputs.holder(self.host));
        let text = kubeconfig::text(inputs, server, &user, [authority, cert, key]);
        let private = embedding == Embedding::Key;
        self.file(kubeconfig::path(name), Output { private, ..Output::public(text) })
    }

    /// Runs `add`, and marks the files that it adds as ones that this program never reads.
    pub fn beside(&mut self, add: impl FnOnce(&mut Self)) {
        let before = self.files.len();
        add(self);
        let (own, added) = self.files.split_at(before);
        let added = added.iter().map(|(path, _)| path).filter(|path| own.iter().all(|(own, _)| own != *path));
        self.inert_files.extend(added.cloned());
    }

    /// Puts the user's settings on top.
    fn apply(&mut self, settings: Settings) {
        self.flags.extend(settings.args);
        if let Some((_, config)) = &mut self.config {
            merge_config(config, &settings.config);
        }
        for (path, file) in settings.files {
            let text = Output::public(file.text.unwrap_or_default());
            self.file(path, Output { private: file.private, ..text });
        }
    }

    pub(super) fn write_config(&mut self) {
        if let Some((path, config)) = self.config.clone() {
            self.settings_file(path, yaml_file(&Value::Object(config)));
        }
    }

    /// The value that a flag ends up with.
    pub fn value(&self, flag: &str) -> Option<&str> {
        self.flags.get(flag)?.last().map(String::as_str)
    }

    /// Each flag's name and value, once per repeat.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.flags.iter().flat_map(|(name, values)| values.iter().map(move |value| (&**name, &**value)))
    }

    pub fn arguments(&self) -> impl Iterator<Item = String> {
        self.pairs().map(|(name, value)| format!("--{name}={value}"))
    }

    pub fn version(&self) -> String {
        (self.service.version)(self.cluster, self.locked)
    }

    pub(super) fn installed(&self) -> Installed {
        // etcd reads these only while its data folder is empty.
        let flags = self.pairs().filter(|(name, _)| !name.starts_with("initial-cluster"));
        Installed {
            service: self.service,
            version: self.version(),
            settings: settings_digest(flags, self.config.as_ref()),
            health: self.health.clone(),
            files: self.files.iter().map(|(path, _)| path.clone()).collect(),
            inert_files: self.inert_files.clone(),
            settings_files: self.settings_files.clone(),
            grace: (self.service.grace)(self),
            kubeadm_args: self.kubeadm_args.clone(),
            node: self.node(),
        }
    }

    fn node(&self) -> Option<NodeRecord> {
        let marks = (self.service == KUBELET).then(|| Marks::of(self.host));
        let marks = marks.filter(|marks| !marks.is_empty())?;
        let flags = self.pairs().filter(|(name, _)| ![LABELS_FLAG, TAINTS_FLAG].contains(name));
        let mut config = self.config.clone();
        if let Some((_, fields)) = &mut config {
            fields.shift_remove(TAINTS_FIELD);
        }
        Some(NodeRecord { marks, other_settings: Some(settings_digest(flags, config.as_ref())) })
    }
}

/// Manifests and playbooks keep it. Were it worked out in another way, every program would restart.
fn settings_digest<'a>(
    flags: impl Iterator<Item = (&'a str, &'a str)>,
    config: Option<&(&str, Map<String, Value>)>,
) -> String {
    short_digest(serde_json::json!([flags.collect::<Vec<_>>(), config]).to_string().as_bytes())
}

pub fn yaml_file(value: &Value) -> Output {
    Output::with_notice(&yaml::write::document(value))
}

pub fn yaml_documents(documents: &[Value]) -> Output {
    Output::with_notice(&yaml::write::documents(documents))
}

pub fn joined<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}
