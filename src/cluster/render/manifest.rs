//! The record of a render: which files it wrote, what each service and Node was given, and which API objects exist.
//! One fact a line, so that git merges it as it merges the files.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rayon::prelude::*;
use serde_json::Value;

use super::registration::Marks;
use super::services::{KUBELET, Service};
use super::{Installed, Output, Rendered, host_file};
use crate::base::digest::short_digest;
use crate::base::yaml;

pub const PATH: &str = ".clustergen/manifest";
/// Where an earlier clustergen kept labels and taints, as Node objects.
const NODE_OBJECTS: &str = "cluster/40-nodes.yaml";
const HEADER: &str = "# Written by clustergen, to know its own files. Commit it, and do not edit it.";
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub cluster: String,
    /// The digest of the key store that was rendered.
    pub store: String,
    pub files: BTreeMap<String, FileRecord>,
    /// By host, in start order.
    pub services: BTreeMap<String, Vec<ServiceRecord>>,
    /// By host, for those that have labels or taints.
    pub nodes: BTreeMap<String, NodeRecord>,
    pub objects: BTreeSet<Object>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileRecord {
    pub digest: String,
    pub private: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServiceRecord {
    /// May be one that this clustergen does not know.
    pub name: String,
    pub version: String,
    pub settings: String,
    /// A digest of the files that the running program has read.
    pub inputs: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeRecord {
    pub marks: Marks,
    /// What the kubelet's `settings` would be without them.
    pub other_settings: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Object {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
}

impl Object {
    pub fn of(object: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let metadata = &object["metadata"];
        Self {
            kind: text(&object["kind"]).unwrap_or_default(),
            name: text(&metadata["name"]).unwrap_or_default(),
            namespace: text(&metadata["namespace"]),
        }
    }
}

/// The format of a manifest that only a later clustergen can read.
pub fn newer_format(text: &str) -> Option<u32> {
    let format = text.lines().find_map(|line| line.strip_prefix("format "))?.parse().ok()?;
    (format > FORMAT).then_some(format)
}

/// A manifest's words end up in the printed commands.
fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || " -_.:/=".contains(c))
}

impl FileRecord {
    /// A private file's digest is keyed with the store's salt.
    pub fn new(bytes: &[u8], private: bool, salt: &str) -> Self {
        let digest =
            if private { short_digest(&[salt.as_bytes(), bytes].concat()) } else { short_digest(bytes) };
        Self { digest, private }
    }

    /// A file's line. One whose path would leave the output folder is dropped.
    pub fn parse(line: &str) -> Option<(&str, Self)> {
        let (kind, rest) = line.split_once(' ').filter(|(kind, _)| matches!(*kind, "public" | "private"))?;
        let (digest, path) = rest.split_once(' ')?;
        let stays_inside = path.split(['/', '\\']).all(|part| !matches!(part, "" | "." | ".."));
        stays_inside.then(|| (path, Self { digest: digest.to_owned(), private: kind == "private" }))
    }
}

impl ServiceRecord {
    pub fn new(host: &str, installed: &Installed, files: &BTreeMap<String, FileRecord>) -> Self {
        let live = installed.files.iter().filter(|path| !installed.inert_files.contains(path));
        let digests = live.filter_map(|path| Some(files.get(&host_file(host, path))?.digest.as_str()));
        Self {
            name: installed.service.name.to_owned(),
            version: installed.version.clone(),
            settings: installed.settings.clone(),
            inputs: short_digest(digests.collect::<String>().as_bytes()),
        }
    }
}

impl Manifest {
    pub fn new(
        cluster: &str,
        store: &str,
        rendered: &Rendered,
        record: impl Fn(&str, &Output) -> FileRecord + Sync,
    ) -> Self {
        let files: BTreeMap<_, _> =
            rendered.files.par_iter().map(|(path, output)| (path.clone(), record(path, output))).collect();
        let services = rendered.installed.par_iter().map(|(host, all)| {
            (host.clone(), all.iter().map(|one| ServiceRecord::new(host, one, &files)).collect())
        });
        let nodes = (rendered.installed.iter())
            .filter_map(|(host, all)| Some((host.clone(), all.iter().find_map(|one| one.node.clone())?)));
        Self {
            cluster: cluster.to_owned(),
            store: store.to_owned(),
            services: services.collect(),
            files,
            nodes: nodes.collect(),
            objects: rendered.objects.values().flatten().map(Object::of).collect(),
        }
    }

    /// Lines that it cannot read, such as merge-conflict markers, are skipped: the next render rewrites them all.
    pub fn parse(text: &str) -> Self {
        let files = text.par_lines().filter_map(FileRecord::parse);
        let files = files.map(|(path, record)| (path.to_owned(), record)).collect();
        let mut manifest = Self { files, ..Self::default() };
        for line in text.lines().filter(|line| !line.starts_with('p') && is_plain(line)) {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["cluster", name] => name.clone_into(&mut manifest.cluster),
                ["store", digest] => digest.clone_into(&mut manifest.store),
                ["service", host, name, version, settings, inputs] => {
                    let records = manifest.services.entry(host.to_owned()).or_default();
                    let [name, version, settings, inputs] =
                        [name, version, settings, inputs].map(str::to_owned);
                    records.retain(|earlier| earlier.name != name);
                    records.push(ServiceRecord { name, version, settings, inputs });
                }
                ["node", host, settings] => manifest.node(host).other_settings = Some(settings.into()),
                ["label", host, label] => manifest.node(host).marks.labels.extend([label.into()]),
                ["taint", host, taint] => manifest.node(host).marks.taints.extend([taint.into()]),
                ["object", kind, name, ref namespace @ ..] => {
                    let namespace = namespace.first().map(|&namespace| namespace.to_owned());
                    manifest.objects.insert(Object { kind: kind.into(), name: name.into(), namespace });
                }
                _ => {}
            }
        }
        manifest
    }

    fn node(&mut self, host: &str) -> &mut NodeRecord {
        self.nodes.entry(host.to_owned()).or_default()
    }

    /// Takes the labels and taints from the Node objects, if this render has those. `read` gives a file of its folder.
    pub fn with_node_objects(mut self, read: impl FnOnce(&str) -> Option<Vec<u8>>) -> Self {
        let Some(bytes) = self.files.get(NODE_OBJECTS).and_then(|_| read(NODE_OBJECTS)) else { return self };
        let objects = yaml::read::documents(&NODE_OBJECTS.into(), &String::from_utf8_lossy(&bytes));
        for object in objects.unwrap_or_default() {
            let marks = Marks::of_object(&object);
            let are_plain = marks.labels.iter().chain(&marks.taints).all(|mark| is_plain(mark));
            if let Some(host) = object.text_at("metadata.name").filter(|_| are_plain) {
                self.node(host).marks = marks;
            }
        }
        self
    }

    pub fn marks(&self, host: &str) -> Option<&Marks> {
        self.nodes.get(host).map(|node| &node.marks)
    }

    pub fn service(&self, host: &str, name: &str) -> Option<&ServiceRecord> {
        self.services.get(host)?.iter().find(|record| record.name == name)
    }

    /// A service's `settings`, less the labels and taints, which a kubelet reads only to register.
    pub fn running_settings(&self, host: &str, service: &Service) -> Option<&String> {
        let node = self.nodes.get(host).filter(|_| service == KUBELET);
        node.and_then(|node| node.other_settings.as_ref())
            .or(Some(&self.service(host, service.name)?.settings))
    }

    pub fn file_on(&self, host: &str, path: &str) -> Option<&FileRecord> {
        self.files.get(&host_file(host, path))
    }

    /// Objects come last, and every cluster has some.
    pub fn is_cut_short(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn file_lines(&self) -> String {
        let mut lines = String::new();
        for (path, FileRecord { digest, private }) in &self.files {
            lines.extend([if *private { "private " } else { "public " }, digest, " ", path, "\n"]);
        }
        lines
    }

    pub fn to_text(&self) -> String {
        let (cluster, store, files) = (&self.cluster, &self.store, self.file_lines());
        let mut text = format!("{HEADER}\nformat {FORMAT}\ncluster {cluster}\nstore {store}\n{files}");
        text += &self.host_lines();
        for Object { kind, name, namespace } in &self.objects {
            let namespace = namespace.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
            let _ = writeln!(text, "object {kind} {name}{namespace}");
        }
        text
    }

    fn host_lines(&self) -> String {
        let mut text = String::new();
        for (host, records) in &self.services {
            for ServiceRecord { name, version, settings, inputs } in records {
                let _ = writeln!(text, "service {host} {name} {version} {settings} {inputs}");
            }
        }
        for (host, NodeRecord { marks, other_settings }) in &self.nodes {
            text.extend(other_settings.iter().map(|digest| format!("node {host} {digest}\n")));
            text.extend(marks.labels.iter().map(|label| format!("label {host} {label}\n")));
            text.extend(marks.taints.iter().map(|taint| format!("taint {host} {taint}\n")));
        }
        text
    }

    /// The files that go to the hosts, the API and the load balancer.
    fn delivered(&self) -> impl Iterator<Item = (&String, &FileRecord)> {
        self.files.iter().filter(|(path, _)| {
            ["hosts/", "cluster/", "load-balancer/"].iter().any(|folder| path.starts_with(folder))
                && *path != NODE_OBJECTS
        })
    }

    /// Of those files, the services and the nodes. Locks keep it.
    pub fn delivery_digest(&self) -> String {
        let files: String =
            self.delivered().flat_map(|(path, record)| [&record.digest, " ", path, "\n"]).collect();
        short_digest((files + &self.host_lines()).as_bytes())
    }

    /// By files and versions alone, which every release has recorded alike.
    pub fn delivers_the_same_as(&self, other: &Self) -> bool {
        let [own, others] =
            [self, other].map(|manifest| manifest.services.values().flatten().map(|record| &record.version));
        self.delivered().eq(other.delivered()) && own.eq(others)
    }

    /// The paths on one host.
    pub fn files_on(&self, host: &str) -> impl Iterator<Item = (&str, &FileRecord)> {
        let root = host_file(host, "");
        let range = self.files.range(format!("{root}/")..format!("{root}0"));
        range.map(move |(path, record)| (&path[root.len()..], record))
    }
}
