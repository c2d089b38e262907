//! Walks the TOML tree. A bad value is reported and skipped, so that one run shows every error.

mod key;
mod table;
mod value;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Display;

use super::rules::{SPEC_DOUBTFUL, SPEC_INVALID};
use super::{PrivateSource, ReadFile, SpecText};
use crate::base::{Finding, Place, Severity};
pub use key::{Key, Kind};
pub use table::Table;
pub use value::Value;

/// Nobody reads further, and each error takes memory and a search for what was meant.
const MAX_ERRORS: usize = 500;

/// A value with the place where it was written.
#[derive(Clone, Debug)]
pub struct At<T> {
    pub value: T,
    pub place: Place,
}

pub struct SpecReader<'a> {
    pub source: &'a SpecText,
    pub read_file: ReadFile<'a>,
    /// The size of the files that the spec has named so far.
    pub source_bytes: Cell<usize>,
    pub private_sources: RefCell<Vec<PrivateSource>>,
    findings: RefCell<Vec<Finding>>,
    errors: Cell<usize>,
}

impl<'a> SpecReader<'a> {
    pub fn new(source: &'a SpecText, read_file: ReadFile<'a>) -> Self {
        let (source_bytes, private_sources, findings, errors) = Default::default();
        Self { source, read_file, source_bytes, private_sources, findings, errors }
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.findings.into_inner()
    }

    pub fn report(&self, finding: Finding) {
        if self.has_given_up() {
            return;
        }
        let mut findings = self.findings.borrow_mut();
        self.errors.update(|count| count + usize::from(finding.severity == Severity::Error));
        findings.push(finding);
        if self.has_given_up() {
            let message = format!("the spec was read no further than its first {MAX_ERRORS} errors");
            let last = SPEC_INVALID.finding(message).at(&self.start(), "");
            findings.push(last.help("check that this is the right file, or mend these and run again"));
        }
    }

    pub fn has_given_up(&self) -> bool {
        self.errors.get() >= MAX_ERRORS
    }

    pub fn error(&self, place: &Place, message: impl Into<String>, help: impl Into<String>) {
        self.report(SPEC_INVALID.finding(message).at(place, "").help(help));
    }

    pub fn warning(&self, place: &Place, message: impl Into<String>, help: impl Into<String>) {
        self.report(SPEC_DOUBTFUL.finding(message).at(place, "").help(help));
    }

    /// An error that lies between two places.
    pub fn conflict(&self, place: &Place, other: (&Place, &str), message: String, help: &str) {
        self.report(SPEC_INVALID.finding(message).at(place, "").at(other.0, other.1).help(help));
    }

    pub fn check_unique<'i, T: Ord + Display + 'i>(
        &self,
        what: &str,
        items: impl IntoIterator<Item = &'i At<T>>,
    ) {
        let mut seen = BTreeMap::new();
        for At { value, place } in items {
            let first = *seen.entry(value).or_insert(place);
            if !std::ptr::eq(first, place) {
                let help = "change or remove one of the two";
                self.conflict(place, (first, "also here"), format!("duplicate {what} {value}"), help);
            }
        }
    }

    pub fn start(&self) -> Place {
        self.source.place(0..0)
    }
}

/// The word that `typed` is most likely a slip for.
pub fn nearest<'w>(typed: &str, words: impl IntoIterator<Item = &'w str>) -> Option<&'w str> {
    let typed: String = typed.chars().take(100).flat_map(char::to_lowercase).collect();
    (words.into_iter().map(|word| (strsim::jaro_winkler(&typed, &word.to_lowercase()), word)))
        .filter(|(likeness, _)| *likeness > 0.85)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| word)
}

pub fn suggest(typed: &str, words: &[&str]) -> String {
    match nearest(typed, words.iter().copied()) {
        Some(word) => format!("did you mean `{word}`?"),
        None => format!("use one of `{}`", words.join("`, `")),
    }
}
