//! The record of a render: which files it wrote, what each program was given, and which API objects exist.
//! One fact a line, so that git merges it as it merges the files.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rayon::prelude::*;
use serde_json::Value;

use super::{Output, Rendered};
use crate::pki::sha256;
use crate::release::Program;

pub const PATH: &str = ".clustergen/manifest";
const HEADER: &str = "# Written by clustergen, to know its own files. Commit it, and do not edit it.";
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub cluster: String,
    /// The digest of the key store that was rendered.
    pub store: String,
    pub files: BTreeMap<String, FileRecord>,
    pub services: BTreeMap<(String, Program), ServiceRecord>,
    pub objects: BTreeSet<Object>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileRecord {
    pub digest: String,
    pub private: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceRecord {
    pub version: String,
    pub settings: String,
    /// A digest of the files that the running program has read.
    pub inputs: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
}

impl Object {
    pub(super) fn of(object: &Value) -> Self {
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

/// 128 bits of SHA-256.
pub fn short_digest(bytes: &[u8]) -> String {
    let mut digest = sha256(bytes);
    digest.truncate(32);
    digest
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

impl Manifest {
    pub fn new(
        cluster: &str,
        store: &str,
        rendered: &Rendered,
        record: impl Fn(&str, &Output) -> FileRecord + Sync,
    ) -> Self {
        let files: BTreeMap<_, _> =
            rendered.files.par_iter().map(|(path, output)| (path.clone(), record(path, output))).collect();
        let digest_of =
            |path: &str| files.get(path).map(|file: &FileRecord| file.digest.clone()).unwrap_or_default();
        let services = rendered
            .installed
            .par_iter()
            .map(|service| ((service.host.clone(), service.program), service.record(digest_of)));
        Self {
            cluster: cluster.to_owned(),
            store: store.to_owned(),
            services: services.collect(),
            files,
            objects: rendered.objects.iter().cloned().collect(),
        }
    }

    /// Lines that it cannot read, such as merge-conflict markers, are skipped: the next render rewrites them all.
    pub fn parse(text: &str) -> Self {
        let files = text.par_lines().filter_map(FileRecord::parse);
        let files = files.map(|(path, record)| (path.to_owned(), record)).collect();
        let mut manifest = Self { files, ..Self::default() };
        // These words end up in the printed commands.
        let is_plain = |line: &&str| line.chars().all(|c| c.is_ascii_alphanumeric() || " -_.:".contains(c));
        for line in text.lines().filter(|line| !line.starts_with('p')).filter(is_plain) {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["cluster", name] => name.clone_into(&mut manifest.cluster),
                ["store", digest] => digest.clone_into(&mut manifest.store),
                ["service", host, program, version, settings, inputs] => {
                    let record = ServiceRecord {
                        version: version.into(),
                        settings: settings.into(),
                        inputs: inputs.into(),
                    };
                    let program = Program::ALL.into_iter().find(|known| known.name() == program);
                    manifest.services.extend(program.map(|program| ((host.to_owned(), program), record)));
                }
                ["object", kind, name, ref namespace @ ..] => {
                    let namespace = namespace.first().map(|&namespace| namespace.to_owned());
                    manifest.objects.insert(Object { kind: kind.into(), name: name.into(), namespace });
                }
                _ => {}
            }
        }
        manifest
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
        for ((host, program), ServiceRecord { version, settings, inputs }) in &self.services {
            let _ = writeln!(text, "service {host} {program} {version} {settings} {inputs}");
        }
        for Object { kind, name, namespace } in &self.objects {
            let _ = writeln!(
                text,
                "object {kind} {name}{}",
                namespace.as_ref().map(|name| format!(" {name}")).unwrap_or_default()
            );
        }
        text
    }

    /// The paths on one host.
    pub fn files_on(&self, host: &str) -> impl Iterator<Item = (&str, &FileRecord)> {
        let root = format!("hosts/{host}");
        let range = self.files.range(format!("{root}/")..format!("{root}0"));
        range.map(move |(path, record)| (&path[root.len()..], record))
    }
}
