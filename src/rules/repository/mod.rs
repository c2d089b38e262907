//! Faults of the repository, not of a cluster.

use crate::finding::Rule;

pub const RULES: &[&Rule] = &[];
