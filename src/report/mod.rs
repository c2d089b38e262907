//! Findings as text, JSON, SARIF and GitHub annotations.

pub mod certificates;
pub mod diagnosis;
pub mod github;
pub mod json;
pub mod reference;
pub mod sarif;
pub mod secrets;
mod sources;
pub mod summary;
pub mod text;

use std::borrow::Cow;

use crate::finding::Severity;

/// `text` on one line, with everything that could steer a terminal written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return text.into();
    }
    let escape = |c: char| if steers_terminal(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// Control characters, and the marks that break lines or reorder text.
fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// The word for a severity, in every format.
pub fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Note => "note",
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}

/// `1 host`, `2 hosts`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
