//! TOML to a validated cluster. Every derived address and name is computed here, once.
//!
//! `root` names the top-level tables. Each table's module declares its keys (see `tree::Key`) and reads them.

mod access;
mod args;
mod autoscaled;
mod backup;
mod balancer;
mod cluster;
mod files;
mod first_spec;
mod hosts;
mod include;
mod installer;
mod key_index;
mod kubeadm;
mod labels;
mod network;
mod pki;
mod plugin;
mod pools;
mod preset;
mod programs;
mod reserved;
mod root;
pub mod rules;
mod runtime;
mod schema;
mod settings;
mod source;
mod ssh;
mod traits;
mod tree;
mod values;
mod versions;

use std::io;

use toml::Spanned;
use toml::de::DeValue;

pub use autoscaled::AutoscaledPool;
pub use backup::Backup;
pub use balancer::{Balancer, Floating};
pub use cluster::{Binding, Cluster, Host, Install, Oidc, Role, Taint, User};
pub use files::ExtraFile;
pub use first_spec::FirstSpec;
pub use key_index::{KeyIndex, StatedKey};
pub use labels::kubelet_may_set;
pub use network::Network;
pub use pki::{CaKeys, OwnCa, Pki};
pub use plugin::Plugin;
use preset::Preset;
pub use programs::ProgramSource;
pub use runtime::{Containerd, Registry};
pub use schema::json_schema;
pub use settings::{Settings, merge_config, table_name};
pub use source::SpecText;
pub use values::{Address, Endpoint};

use crate::base::{File, FileSet, Finding, Place, Severity, toml_size};
use tree::{SpecReader, Value};

/// A spec for 5,000 hosts with labels takes about 1 MiB.
pub const MAX_BYTES: usize = 16 << 20;

/// Reads a file that the spec names, by its path relative to the spec.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> io::Result<String>;

pub struct Parsed {
    /// Absent when any finding is an error.
    pub cluster: Option<Cluster>,
    /// Every error and warning, in the order of the files.
    pub findings: Vec<Finding>,
    /// What they point into: the spec and the files that it includes.
    pub files: FileSet,
    pub private_sources: Vec<PrivateSource>,
}

/// A secret file that the spec names. A clone without secrets lacks it.
pub struct PrivateSource {
    /// Relative to the spec.
    pub path: String,
    pub place: Place,
    /// It is not there, and only `render --check` and `lint` can do without it.
    pub is_missing: bool,
}

pub fn parse(file: File<'_>, read_file: ReadFile<'_>) -> Parsed {
    let (source, errors) = include::gather(file, read_file);
    let mut files = FileSet::from_iter([(file.path.clone(), file.bytes)]);
    source.add_to(&mut files);
    if !errors.is_empty() {
        return Parsed { cluster: None, findings: errors, files, private_sources: Vec::new() };
    }
    let reader = SpecReader::new(&source, read_file);
    let cluster = read(&reader);
    let private_sources = reader.private_sources.take();
    let mut findings = reader.into_findings();
    findings.sort_by_cached_key(|finding| {
        let Place { path, span } = &finding.locations.first()?.place;
        Some((source.parts().iter().position(|part| part.path == *path), span.start))
    });
    let valid = findings.iter().all(|finding| finding.severity < Severity::Error);
    let cluster = cluster.filter(|_| valid).map(|cluster| Cluster { source, ..cluster });
    Parsed { cluster, findings, files, private_sources }
}

fn read(reader: &SpecReader<'_>) -> Option<Cluster> {
    let (table, twice) = reader.source.document().map_err(|error| reader.report(*error)).ok()?;
    twice.into_iter().for_each(|finding| reader.report(finding));
    let document = Spanned::new(0..0, DeValue::Table(table));
    let cluster = root::read(Value::root(reader, &document, &root::SPEC.kind).table())?;
    kubeadm::check(reader, &cluster);
    autoscaled::check(reader, &cluster);
    Some(cluster)
}

/// The files that a spec includes, as far as they can be read.
pub fn included(file: File<'_>, read_file: ReadFile<'_>) -> FileSet {
    let (source, _) = include::gather(file, read_file);
    source.parts().iter().skip(1).map(|part| (part.path.clone(), part.text.as_bytes())).collect()
}

/// Whether a file is meant as a spec, valid or not. An included file is not, since it has no `schema`.
pub fn looks_like_spec(file: File<'_>) -> bool {
    let has_line = |text: &str, start: &str| {
        let mut rests = text
            .lines()
            .filter_map(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix(start));
        rests.any(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
    };
    file.path.ends_with(".toml")
        && file.text().is_some_and(|text| {
            let has_table = has_line(text, "[cluster]") && has_line(text, "kubernetes");
            has_line(text, "schema")
                && (has_table || has_line(text, "cluster.kubernetes") || is_split_spec(text))
        })
}

/// Other tools have a `schema` and an `include` too, so the file must hold no key that is not ours.
fn is_split_spec(text: &str) -> bool {
    let is_ours = |key: &String| root::SPEC.kind.keys().iter().any(|declared| declared.name == key);
    toml_size::CLUSTER.parse::<toml::Table>(text).is_ok_and(|table| {
        let names_toml = table.get("include").is_some_and(|names| names.to_string().contains(".toml"));
        names_toml && table.get("schema").is_some_and(toml::Value::is_integer) && table.keys().all(is_ours)
    })
}
