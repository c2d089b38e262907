//! Whether each process starts on its release.

use crate::finding::{Finding, Rule};
use crate::lint::Options;
use crate::model::Cluster;

pub const RULES: &[&Rule] = &[];

pub fn check(_cluster: &Cluster, _options: &Options) -> Vec<Finding> {
    Vec::new()
}
