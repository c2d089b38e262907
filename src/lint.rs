//! The lint pipeline: files to readers to the model to rules.

use time::OffsetDateTime;

use crate::files::FileSet;
use crate::finding::{Finding, Unchecked};
use crate::release::{Etcd, Kubernetes};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Used where the files state no version.
    pub kubernetes: Option<Kubernetes>,
    pub etcd: Option<Etcd>,
    /// Also report what would break on this release.
    pub upgrade_to: Option<Kubernetes>,
    /// The moment at which certificates must be valid. Without one, dates go unchecked.
    pub now: Option<OffsetDateTime>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    pub checked: Checked,
}

/// How much was looked at, for the summary line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checked {
    pub clusters: usize,
    pub hosts: usize,
    pub files: usize,
    pub connections: usize,
}

pub fn check(_files: &FileSet, _options: &Options) -> Outcome {
    Outcome::default()
}
