//! Pure functions from the model to findings, each beside its explanation and symptoms.

pub mod release;
pub mod repository;

use crate::finding::Rule;

/// The registry: every rule, for `explain`, `diagnose`, the reference and SARIF.
pub fn all() -> impl Iterator<Item = &'static Rule> {
    [release::RULES, repository::RULES].into_iter().flatten().copied()
}
