//! TOML to a validated cluster. Every derived address and name is computed here, once.
//!
//! `root` names the top-level tables. Each table's module declares its keys (see `tree::Key`) and reads them.

mod access;
mod args;
mod autoscaled;
mod cluster;
mod files;
mod first_spec;
mod hosts;
mod installer;
mod key_index;
mod kubeadm;
mod labels;
mod network;
mod pki;
mod pools;
mod preset;
mod reserved;
mod root;
pub mod rules;
mod schema;
mod settings;
mod traits;
mod tree;
mod values;
mod versions;

use std::io;

pub use autoscaled::AutoscaledPool;
pub use cluster::{Binding, Cluster, Host, Install, Oidc, Role, Taint, User};
pub use files::ExtraFile;
pub use first_spec::FirstSpec;
pub use key_index::{KeyIndex, SpecText, StatedKey};
pub use labels::kubelet_may_set;
pub use network::Network;
pub use pki::{CaKeys, OwnCa, Pki};
use preset::Preset;
pub use schema::json_schema;
pub use settings::{Settings, merge_config, table_name};
pub use values::{Address, Endpoint};

use crate::base::{File, Finding, Place, Severity};
use tree::{SpecReader, Value};

/// A spec for 5,000 hosts with labels takes about 1 MiB.
pub const MAX_BYTES: usize = 16 << 20;

/// Reads a file that the spec names, by its path relative to the spec.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> io::Result<String>;

pub struct Parsed {
    /// Absent when any finding is an error.
    pub cluster: Option<Cluster>,
    /// Every error and warning, in the order of the file.
    pub findings: Vec<Finding>,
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
    let reader = SpecReader::new(file, read_file);
    let cluster = reader
        .document()
        .and_then(|document| root::read(Value::root(&reader, &document, &root::SPEC.kind).table()));
    if let Some(cluster) = &cluster {
        kubeadm::check(&reader, cluster);
        autoscaled::check(&reader, cluster);
    }
    let private_sources = reader.private_sources.take();
    let mut findings = reader.into_findings();
    findings.sort_by_key(|finding| finding.locations.first().map(|location| location.place.span.start));
    let valid = findings.iter().all(|finding| finding.severity < Severity::Error);
    Parsed { cluster: cluster.filter(|_| valid), findings, private_sources }
}

/// Whether a file is meant as a spec, valid or not.
pub fn looks_like_spec(file: File<'_>) -> bool {
    let has_line = |text: &str, start: &str| {
        text.lines().any(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']).starts_with(start))
    };
    file.path.ends_with(".toml")
        && file.text().is_some_and(|text| {
            let has_table = has_line(text, "[cluster]") && has_line(text, "kubernetes");
            has_line(text, "schema") && (has_table || has_line(text, "cluster.kubernetes"))
        })
}
