//! Pure functions from the model to findings, each beside its explanation and symptoms.

pub mod release;
pub mod repository;
pub mod spec;
mod syntax;

pub use syntax::unreadable;

use crate::finding::{Finding, Rule, Unchecked};
use crate::lint::Options;
use crate::model::Cluster;

/// The registry: every rule, for `explain`, `diagnose`, the reference and SARIF.
pub fn all() -> impl Iterator<Item = &'static Rule> {
    [syntax::RULES, release::RULES, repository::RULES, spec::RULES].into_iter().flatten().copied()
}

/// What the rules made of one cluster.
#[derive(Debug, Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    pub connections: usize,
}

pub fn check(cluster: &Cluster, options: &Options) -> Report {
    let mut findings = release::check(cluster, options);
    findings.extend(syntax::check(cluster));
    Report { findings, ..Report::default() }
}
