//! What git is about to commit, which need not be what is on disk.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use rayon::prelude::*;

use super::{LARGEST_FILE, Scan, Target, slashed};
use crate::rules::repository::may_hold_key;
use crate::settings::{Settings, join};

/// Keeps a command line well within what the kernel allows.
const PATHS_PER_CALL: usize = 500;

/// The tracked files under some targets of one repository.
pub struct Index<'a> {
    top: &'a Path,
    entries: Vec<Entry>,
}

struct Entry {
    shown: String,
    blob: String,
    differs_from_disk: bool,
}

/// The index of the targets that are in a repository.
pub fn indexes(targets: &[Target]) -> Vec<anyhow::Result<Index<'_>>> {
    let mut repositories: BTreeMap<&Path, Vec<&Target>> = BTreeMap::new();
    for target in targets {
        if let Some(top) = target.folder().ancestors().find(|folder| folder.join(".git").exists()) {
            repositories.entry(top).or_default().push(target);
        }
    }
    let calls = repositories
        .iter()
        .flat_map(|(top, targets)| targets.chunks(PATHS_PER_CALL).map(|some| (*top, some)));
    calls.collect::<Vec<_>>().into_par_iter().map(|(top, targets)| Index::list(top, targets)).collect()
}

impl<'a> Index<'a> {
    fn list(top: &'a Path, targets: &[&Target]) -> anyhow::Result<Self> {
        let mut shown_as = HashMap::new();
        for target in targets {
            shown_as.insert(slashed(target.real.strip_prefix(top)?), target.shown.as_str());
        }
        let shown = |path: &str| {
            let ends =
                std::iter::once(0).chain(path.match_indices('/').map(|(at, _)| at)).chain([path.len()]);
            let mut splits = ends.map(|end| path.split_at(end));
            splits.find_map(|(inner, rest)| Some(join(shown_as.get(inner)?, rest.trim_start_matches('/'))))
        };
        let mut command = git(top);
        turn_off_filters(top, &mut command)?;
        command.args(["ls-files", "-z", "-t", "--stage", "--modified", "--"]);
        command.args(shown_as.keys().map(|inner| join(".", inner)));
        let output = command.output().context("cannot run git")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{}", complaint.lines().next().unwrap_or("git failed"));
        let entry = |record: &str| {
            let (fields, path) = record.split_once('\t')?;
            let [tag, mode, blob, _stage] = fields.split(' ').collect::<Vec<_>>()[..] else { return None };
            let shown = shown(path).filter(|_| mode.starts_with("100"))?;
            Some(Entry { shown, blob: blob.to_owned(), differs_from_disk: tag == "C" })
        };
        Ok(Self {
            top,
            entries: String::from_utf8_lossy(&output.stdout).par_split('\0').filter_map(entry).collect(),
        })
    }

    /// Fetches only the blobs that the files on disk cannot vouch for, since git is slow to unpack them.
    pub fn add_staged(&self, scan: &mut Scan, settings: &Settings) -> anyhow::Result<()> {
        let is_suspect = |entry: &&Entry| {
            let on_disk = scan.files.get(&entry.shown);
            let is_unread = || on_disk.is_none() && entry.shown.contains(".secrets/");
            (entry.differs_from_disk || is_unread() || on_disk.is_some_and(|file| may_hold_key(file.bytes)))
                && !settings.excludes(&entry.shown, false)
        };
        let suspects: Vec<&Entry> = self.entries.par_iter().filter(is_suspect).collect();
        if suspects.is_empty() {
            return Ok(());
        }
        let mut command = git(self.top);
        command
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn()?;
        let (mut requests, replies) =
            child.stdin.take().zip(child.stdout.take()).context("no pipe to git")?;
        let mut replies = BufReader::new(replies);
        for entry in suspects {
            requests.write_all(format!("{}\n", entry.blob).as_bytes())?;
            let bytes = blob(&mut replies).with_context(|| format!("git cannot show {}", entry.shown))?;
            scan.staged.insert(entry.shown.as_str(), bytes);
        }
        drop(requests);
        child.wait()?;
        Ok(())
    }
}

/// The start of the next blob that `git cat-file --batch` sends.
fn blob(replies: &mut impl BufRead) -> anyhow::Result<Vec<u8>> {
    let mut header = String::new();
    replies.read_line(&mut header)?;
    let size: u64 = header.split_whitespace().nth(2).context("it is missing")?.parse()?;
    let (mut bytes, kept) = (Vec::new(), size.min(LARGEST_FILE));
    replies.take(kept).read_to_end(&mut bytes)?;
    std::io::copy(&mut replies.take(size - kept + 1), &mut std::io::sink())?;
    Ok(bytes)
}

/// To compare a file with the index, git runs its filter: a command that a stranger's archive could name.
/// Without it the file counts as changed, and its blob is fetched.
fn turn_off_filters(top: &Path, command: &mut Command) -> anyhow::Result<()> {
    let pattern = r"^filter\..*\.(clean|process|required)$";
    let listing = git(top).args(["config", "-z", "--name-only", "--get-regexp", pattern]).output();
    let listing = listing.context("cannot run git")?.stdout;
    let keys: Vec<&[u8]> = listing.split(|byte| *byte == 0).filter(|key| !key.is_empty()).collect();
    // The caller's own settings, such as `safe.directory`, come first.
    let given = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0_u16);
    for (index, key) in (usize::from(given)..).zip(&keys) {
        command.env(format!("GIT_CONFIG_KEY_{index}"), OsStr::from_bytes(key));
        command.env(format!("GIT_CONFIG_VALUE_{index}"), "");
    }
    command.env("GIT_CONFIG_COUNT", (usize::from(given) + keys.len()).to_string());
    Ok(())
}

/// Git, without the settings by which a repository could make it start a monitor or fetch.
fn git(top: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(top).env("GIT_NO_LAZY_FETCH", "1");
    command.args(["--literal-pathspecs", "-c", "core.fsmonitor=false"]);
    command
}
