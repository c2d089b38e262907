//! Whether each process starts on its release.

use crate::finding::Rule;

pub const RULES: &[&Rule] = &[];
