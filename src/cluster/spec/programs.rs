//! `[programs]`: where the hosts get etcd and Kubernetes.

use super::tree::{Key, Kind, Table, Value};
use super::values;

pub const KEYS: &[Key] = &[Key::new("source", Kind::Text)
    .example("upstream")
    .about("\"upstream\", a mirror's URL, or a folder beside the spec. By default, you install them.")];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProgramSource {
    Upstream,
    /// A URL without its last slash.
    Mirror(String),
    /// Relative to the spec.
    Folder(String),
}

pub fn read(table: Table<'_>) -> Option<ProgramSource> {
    table.read("source", source)
}

fn source(value: &Value<'_>) -> Option<ProgramSource> {
    match value.text()?.trim() {
        "" => value.reject("`programs.source` is empty", "write \"upstream\", a URL or a folder"),
        word if word.eq_ignore_ascii_case("upstream") => Some(ProgramSource::Upstream),
        url if url.contains("://") => value.parse(values::web_url).map(ProgramSource::Mirror),
        home if home.starts_with('~') => value.reject(
            "`~` is not the same folder for everybody",
            "write the path from the spec's folder, or in full",
        ),
        _ => value.file_path().map(ProgramSource::Folder),
    }
}
