//! Scripts that put files on a host, keep the old ones, and put those back.

use std::collections::BTreeSet;

use super::session::printing;
use crate::base::digest::short_digest;
use crate::base::quote::shell_word;
use crate::cluster::live::{FOLDER, Record};
use crate::cluster::render::Output;

/// Each file is written for root alone, reaches the disk, and only then takes its mode and its place.
pub fn putting(files: &[(&str, &Output)]) -> String {
    let parts = files.iter().filter_map(|(path, file)| Some((path.rsplit_once('/')?, file)));
    let (mut folders, mut writes, mut public, mut moves) =
        (BTreeSet::new(), String::new(), String::new(), String::new());
    let mut drafts = String::new();
    for ((folder, name), file) in parts {
        let draft = shell_word(&format!("{folder}/.{name}.new")).into_owned();
        folders.insert(shell_word(&format!("{folder}/")).into_owned());
        writes += &format!("{} >{draft}\n", printing(&file.bytes));
        moves += &format!("mv -fT {draft} {}\n", shell_word(&format!("{folder}/{name}")));
        drafts.extend([" ", &draft]);
        public.extend((!file.private).then_some([" ", &draft]).into_iter().flatten());
    }
    let folders = Vec::from_iter(folders).join(" ");
    let open = if public.is_empty() { String::new() } else { format!("chmod 644{public}\n") };
    format!("set -e\nmkdir -p {folders}\numask 077\nrm -f{drafts}\n{writes}sync{drafts}\n{open}{moves}")
}

pub fn removing(paths: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    paths
        .into_iter()
        .fold("rm -f".to_owned(), |command, path| format!("{command} {}", shell_word(path.as_ref())))
}

pub fn recording<R: Record>(record: &R) -> String {
    let (text, path) = (printing(record.to_text().as_bytes()), format!("{FOLDER}/{}", R::FILE));
    format!(
        "{MAKE_FOLDER} && {text} >{path}.new && sync {path}.new && mv {path}.new {path}",
        MAKE_FOLDER = making_folder()
    )
}

pub fn journaling(entry: &str) -> String {
    format!("{} && echo {entry} >>{FOLDER}/journal", making_folder())
}

fn making_folder() -> String {
    format!("{{ [ -d {FOLDER}/old ] || {{ mkdir -p {FOLDER}/old && chmod 700 {FOLDER}; }}; }}")
}

/// Where the file that last worked is kept.
pub fn old_copy(path: &str) -> String {
    format!(
        "{FOLDER}/old/{}-{}",
        &short_digest(path.as_bytes())[..8],
        path.rsplit('/').next().unwrap_or_default()
    )
}

/// A copy that an interrupted run has made is the older one, and stays.
pub fn keeping_old<'a>(paths: impl Iterator<Item = &'a str>) -> String {
    let keep = |path| format!("\nkeep {} {}", shell_word(path), shell_word(&old_copy(path)));
    let function =
        r#"keep() { [ ! -f "$1" ] || [ -e "$2" ] || { cp -p "$1" "$2.new" && mv "$2.new" "$2"; }; }"#;
    format!("set -e\n{}\n{function}{}", making_folder(), paths.map(keep).collect::<String>())
}

/// Prints each path that it has put back.
pub fn putting_back<'a>(paths: impl Iterator<Item = &'a str>) -> String {
    let back = |path| format!("\nback {} {}", shell_word(path), shell_word(&old_copy(path)));
    // By way of a hidden name, since the kubelet would read a half-written manifest.
    let function = r#"back() {
  [ -e "$2" ] || return 0
  draft=${1%/*}/.${1##*/}.new; cp -p "$2" "$draft"; mv -f "$draft" "$1"; rm "$2"; echo "$1"
}"#;
    format!("set -e\n{function}{}", paths.map(back).collect::<String>())
}
