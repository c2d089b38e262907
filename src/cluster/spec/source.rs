//! The text of a spec: its own file, and those that it includes.
//!
//! A span counts through all of them, as if they stood one after another with a line end between.

use std::ops::Range;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use super::include::INCLUDE;
use super::rules::SPEC_INVALID;
use crate::base::{FileSet, Finding, Place, paths, toml_size};

/// The one list to which each file may add.
const BINDINGS: &str = "bindings";

/// The text that a cluster was read from.
#[derive(Debug, Default)]
pub struct SpecText {
    /// The spec's own file comes first.
    parts: Vec<Part>,
}

#[derive(Debug)]
pub struct Part {
    /// As findings show it.
    pub path: Arc<str>,
    pub text: String,
    /// Its folder from the spec's, with the final `/`.
    pub(super) folder: String,
    start: usize,
}

impl SpecText {
    pub(super) fn push(&mut self, path: Arc<str>, folder: &str, text: String) {
        self.parts.push(Part { path, text, folder: folder.to_owned(), start: self.len() });
    }

    pub(super) fn len(&self) -> usize {
        self.parts.last().map_or(0, |last| last.start + last.text.len() + 1)
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub fn add_to(&self, files: &mut FileSet) {
        self.parts.iter().for_each(|part| files.insert(part.path.clone(), part.text.as_bytes()));
    }

    pub(super) fn part_at(&self, offset: usize) -> &Part {
        &self.parts[self.parts.partition_point(|part| part.start <= offset) - 1]
    }

    pub(super) fn place(&self, span: Range<usize>) -> Place {
        let part = self.part_at(span.start);
        part.place(span.start - part.start..span.end - part.start)
    }

    /// All files as one table, and an error for each key that two of them state.
    pub(super) fn document(&self) -> Result<(DeTable<'_>, Vec<Finding>), Box<Finding>> {
        let (mut whole, mut twice) = (DeTable::new(), Vec::new());
        for part in &self.parts {
            let mut table = part.table()?;
            if part.start == 0 {
                whole = table;
                continue;
            }
            table.remove(INCLUDE.name);
            self.merge(&mut whole, shifted_table(table, part.start), "", &mut twice);
        }
        Ok((whole, twice))
    }

    /// Refuses TOML that would take too much memory to parse.
    pub(super) fn check_size(&self) -> Result<(), Box<Finding>> {
        let texts: Vec<&str> = self.parts.iter().map(|part| part.text.as_str()).collect();
        toml_size::CLUSTER.check(&texts.join("\n")).map_err(|error| {
            let help =
                "check that this is the right file, or state once for the cluster what its hosts share";
            Box::new(invalid(&self.place(error.span), error.message, help))
        })
    }

    fn merge<'a>(&self, whole: &mut DeTable<'a>, more: DeTable<'a>, path: &str, twice: &mut Vec<Finding>) {
        for (key, value) in more {
            let name: &str = key.get_ref();
            let first = whole.get_key_value(name).map(|(first, _)| first.span());
            let Some((first, stated)) = first.zip(whole.get_mut(name)) else {
                whole.insert(key, value);
                continue;
            };
            match (stated.get_mut(), value.into_inner()) {
                (DeValue::Table(stated), DeValue::Table(more)) => {
                    self.merge(stated, more, &format!("{path:.200}{name:.200}."), twice);
                }
                (DeValue::Array(stated), DeValue::Array(more)) if path.is_empty() && name == BINDINGS => {
                    more.into_iter().for_each(|item| stated.push(item));
                }
                _ => {
                    let message = format!("`{path}{name:.200}` is stated twice");
                    let finding =
                        invalid(&self.place(key.span()), message, "remove one: no file overrules another");
                    twice.push(finding.at(&self.place(first), "also here"));
                }
            }
        }
    }
}

impl Part {
    pub(super) fn place(&self, span: Range<usize>) -> Place {
        Place { path: self.path.clone(), span }
    }

    /// The path from the spec's folder to a file that this one names.
    pub(super) fn beside(&self, path: &str) -> String {
        if path.starts_with('/') { path.to_owned() } else { format!("{}{path}", self.folder) }
    }

    /// How findings show that file.
    pub(super) fn shown(&self, path: &str) -> String {
        paths::join(paths::folder(&self.path), path)
    }

    /// Gives only the first syntax error: those after it are mostly its echoes.
    pub(super) fn table(&self) -> Result<DeTable<'_>, Box<Finding>> {
        DeTable::parse(&self.text)
            .map(Spanned::into_inner)
            .map_err(|error| Box::new(self.syntax_error(&error)))
    }

    fn syntax_error(&self, error: &toml::de::Error) -> Finding {
        let (text, place) = (&self.text, self.place(error.span().unwrap_or_default()));
        let found = text.get(place.span.start..text.ceil_char_boundary(place.span.end + 1));
        let help = match found.and_then(|found| found.chars().find(is_lookalike)) {
            Some(odd) => &format!("type a plain space or quote in place of {}", odd.escape_unicode()),
            None if text.contains("\n<<<<<<< ") => "settle the merge conflict in the spec",
            None => "mend the TOML here; text and addresses need double quotes, and a key may appear once",
        };
        invalid(&place, format!("this is not valid TOML: {}", error.message()), help)
    }
}

pub(super) fn invalid(place: &Place, message: impl Into<String>, help: &str) -> Finding {
    SPEC_INVALID.finding(message).at(place, "").help(help)
}

/// What word processors and web pages put for spaces and quotes.
fn is_lookalike(character: &char) -> bool {
    matches!(character, '\u{a0}' | '\u{200b}' | '‘' | '’' | '“' | '”')
}

fn shifted_table(table: DeTable<'_>, by: usize) -> DeTable<'_> {
    table.into_iter().map(|(key, value)| (shifted(key, by, |key| key), shifted_value(value, by))).collect()
}

fn shifted_value(value: Spanned<DeValue<'_>>, by: usize) -> Spanned<DeValue<'_>> {
    shifted(value, by, |value| match value {
        DeValue::Table(table) => DeValue::Table(shifted_table(table, by)),
        DeValue::Array(items) => {
            DeValue::Array(items.into_iter().map(|item| shifted_value(item, by)).collect::<DeArray<'_>>())
        }
        scalar => scalar,
    })
}

fn shifted<T>(spanned: Spanned<T>, by: usize, inside: impl FnOnce(T) -> T) -> Spanned<T> {
    let span = spanned.span();
    Spanned::new(span.start + by..span.end + by, inside(spanned.into_inner()))
}
