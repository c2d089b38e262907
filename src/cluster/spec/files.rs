//! A program's `files`, and the files beside the spec that a key names.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::installer::Installer;
use super::tree::{Key, Kind, Value};
use super::{MAX_BYTES, values};
use crate::release::Program;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ExtraFile {
    /// Absent when a private file's source is not there, as in a clone without secrets.
    pub text: Option<String>,
    #[serde(default)]
    pub private: bool,
    /// The path that `text` is read from, relative to the spec.
    #[serde(skip)]
    pub source: Option<String>,
}

pub const FILE: Key = Key::new("PATH", Kind::Table(KEYS)).about("Give either source or text.");

const KEYS: &[Key] = &[
    Key::new("private", Kind::Boolean).default("false").about("Keeps it out of git and from other users."),
    Key::new("text", Kind::Text).about("The content."),
    Key::new("source", Kind::Text).about("A text file, relative to the file that names it."),
];

pub fn read(
    value: &Value<'_>,
    program: Program,
    installer: &Installer,
) -> Option<BTreeMap<String, ExtraFile>> {
    if program == Program::Proxy && !value.entries().is_empty() {
        installer.needs_systemd(value, "kubeadm runs kube-proxy in pods that mount no file of yours")?;
    }
    Some(value.entries().into_iter().filter_map(|(path, value)| extra_file(path, &value)).collect())
}

fn extra_file(path: &str, value: &Value<'_>) -> Option<(String, ExtraFile)> {
    let path = value.check_key(values::host_path(path));
    let table = value.table();
    let private = table.read_or_default("private", |value| value.boolean());
    let text = match (table.get("text"), table.get("source")) {
        (Some(text), None) => {
            if private {
                let help = "put it in a file, and name that as `source`";
                text.warning("whoever can read the spec can read this private text", help);
            }
            Some(text.any_text()?.to_owned())
        }
        (None, Some(source)) if private => read_private_source(&source, true)?,
        (None, Some(source)) => read_source(&source, false)?,
        _ if !value.raw().is_table() => return None,
        _ => {
            let message = format!("`{}` needs either `source` or `text`", value.path);
            return value.reject(message, "write `{ source = \"files/policy.yaml\" }`");
        }
    };
    let holds_key = |text: &str| text.contains("PRIVATE KEY-----") || text.contains("client-key-data");
    if !private && text.as_deref().is_some_and(holds_key) {
        value.key_error("this file holds a private key", "add `private = true`, which keeps it out of git");
    }
    let source = table.get("source").and_then(|source| source.file_path());
    Some((path?, ExtraFile { text, private, source }))
}

/// Like `read_source`. One that `is_always_needed` must be there for every render, not only for the first.
pub fn read_private_source(value: &Value<'_>, is_always_needed: bool) -> Option<Option<String>> {
    let text = read_source(value, true)?;
    let is_missing = is_always_needed && text.is_none();
    let source = super::PrivateSource { path: value.file_path()?, place: value.place(), is_missing };
    value.reader.private_sources.borrow_mut().push(source);
    Some(text)
}

/// The text of a file beside the spec. One that `may_be_absent` and is not there gives `Some(None)`.
pub fn read_source(value: &Value<'_>, may_be_absent: bool) -> Option<Option<String>> {
    let path = &value.file_path()?;
    let total = &value.reader.source_bytes;
    if total.get() > MAX_BYTES {
        return None;
    }
    match (value.reader.read_file)(path).inspect(|text| total.update(|sum| sum + text.len())) {
        Ok(_) if total.get() > MAX_BYTES => value.reject(
            format!("the files that the spec names pass the limit of {} MiB together", MAX_BYTES >> 20),
            "deliver large files some other way",
        ),
        Ok(text) => Some(Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))),
        Err(error) if may_be_absent && error.kind() == std::io::ErrorKind::NotFound => Some(None),
        Err(error) => value.reject(
            format!("cannot read {path}: {error}"),
            "give the path of a text file, relative to this file",
        ),
    }
}
