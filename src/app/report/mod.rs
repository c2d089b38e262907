//! Findings as text, JSON, SARIF and GitHub annotations.

pub mod certificates;
pub mod diagnosis;
pub mod failure;
pub mod fixes;
pub mod github;
pub mod json;
pub mod overview;
pub mod pull_request;
pub mod reference;
pub mod sarif;
mod sources;
pub mod status;
pub mod summary;
pub mod text;

use crate::base::Severity;

/// The word for a severity, in every format.
pub fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Note => "note",
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}
