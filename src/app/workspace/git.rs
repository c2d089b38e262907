//! The git repository around a folder: where its own files lie, and how to keep it away from private ones.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use super::disk::{self, PRIVATE_FOLDER, PUBLIC_FILE, PUBLIC_FOLDER};

pub struct Repository {
    top: PathBuf,
    /// What every worktree shares. No checkout, stash or clean touches it.
    common: PathBuf,
    /// This worktree's own part of `common`.
    own: PathBuf,
}

/// The top of the worktree that holds `real`, a path without links.
pub fn top_of(real: &Path) -> Option<&Path> {
    real.ancestors().find(|folder| folder.join(".git").exists())
}

pub fn is_in_worktree(folder: &Path) -> bool {
    fs::canonicalize(folder).is_ok_and(|real| top_of(&real).is_some())
}

impl Repository {
    /// None outside a worktree, and in one that git does not accept.
    pub fn around(folder: &Path) -> Option<Self> {
        let top = top_of(&fs::canonicalize(folder).ok()?)?.to_owned();
        let paths = run(command(&top).args(["rev-parse", "--git-common-dir", "--git-dir"]), b"").ok()?;
        let mut paths = paths.split(|byte| *byte == b'\n').map(|path| top.join(OsStr::from_bytes(path)));
        Some(Self { common: paths.next()?, own: paths.next()?, top })
    }

    /// Like `around`, and None where git's own folder is read-only.
    pub fn writable_around(folder: &Path) -> Option<Self> {
        Self::around(folder).filter(|found| disk::make_folders(&found.our_folder(), PRIVATE_FOLDER).is_ok())
    }

    pub fn our_folder(&self) -> PathBuf {
        self.common.join("clustergen")
    }

    /// `path` from the top of the worktree, with a leading slash. None if it lies outside, or is no line of text.
    fn anchored(&self, path: &Path) -> Option<String> {
        let real = fs::canonicalize(path).ok()?;
        let parts = real.strip_prefix(&self.top).ok()?.iter();
        parts
            .map(|part| part.to_str().filter(|part| !part.contains('\n')).map(|part| format!("/{part}")))
            .collect()
    }

    /// Tells `path` from every other in any worktree, even after the clone has moved.
    pub fn name_of(&self, path: &Path) -> Option<String> {
        let worktree = self.own.file_name().filter(|_| self.own != self.common);
        Some(
            self.anchored(path)?
                + &worktree.map(|name| format!(" in {}", name.display())).unwrap_or_default(),
        )
    }

    /// The lines of `folder`'s ignore file, as they read at the top of the worktree.
    pub fn patterns_in(&self, folder: &Path, ignore_file: &str) -> Vec<String> {
        let Some(folder) = self.pattern_for(folder) else { return Vec::new() };
        let lines = ignore_file.lines().filter(|line| !line.starts_with('#'));
        let anchor = |line: &str| {
            let (negation, pattern) = line.split_at(usize::from(line.starts_with('!')));
            format!("{negation}{folder}{}{pattern}", if pattern.starts_with('/') { "" } else { "/**/" })
        };
        lines.map(anchor).collect()
    }

    /// The pattern that matches `path` alone.
    pub fn pattern_for(&self, path: &Path) -> Option<String> {
        let escape = |c: char| if "\\*?[ ".contains(c) { format!("\\{c}") } else { c.to_string() };
        Some(self.anchored(path)?.chars().map(escape).collect())
    }

    /// Sets `owner`'s lines in `info/exclude`, which stays in force whatever happens to the ignore files of a branch.
    /// `change` gets the present ones.
    pub fn exclude(&self, owner: &Path, change: impl FnOnce(&mut Vec<String>)) -> anyhow::Result<()> {
        let Some(owner) = self.name_of(owner) else { return Ok(()) };
        let start = format!("# clustergen: private files of {owner}\n");
        let end = "# clustergen: end\n";

        // Runs in other folders of the repository share the file.
        let _reservation = disk::reserve(&self.our_folder(), || {})?;
        let path = self.common.join("info/exclude");
        let path = fs::canonicalize(&path).unwrap_or(path);
        let old = disk::read_if_present(&path)?.unwrap_or_default();
        let (before, rest) = old.split_once(&start).unwrap_or((&old, ""));
        let (ours, after) = rest.split_once(end).unwrap_or(("", rest));
        let mut lines: Vec<String> = ours.lines().map(str::to_owned).collect();
        change(&mut lines);
        let gap = if before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
        let new = format!("{before}{gap}{start}{}\n{end}{after}", lines.join("\n"));
        if new == old {
            return Ok(());
        }
        disk::make_folders(&self.common.join("info"), PUBLIC_FOLDER)?;
        disk::replace_durably(&path, &path.with_extension("clustergen-new"), new.as_bytes(), PUBLIC_FILE)
    }

    /// Takes the files below `folder` that `is_private` picks out of the index, since no ignore file hides a
    /// tracked one. Those that a filter such as git-crypt handles stay. Returns them, by path from `folder`.
    pub fn untrack(&self, folder: &Path, is_private: impl Fn(&str) -> bool) -> anyhow::Result<Vec<String>> {
        let listing = run(command(folder).args(["ls-files", "-z", "--", ":(attr:!filter)."]), b"")?;
        let listing = String::from_utf8_lossy(&listing);
        let mut paths: Vec<String> =
            listing.split('\0').filter(|path| is_private(path)).map(str::to_owned).collect();
        // A file in conflict is listed once for each side.
        paths.dedup();
        if !paths.is_empty() {
            let mut removal = command_without_filters(folder)?;
            run(
                removal.args(["update-index", "--force-remove", "-z", "--stdin"]),
                paths.join("\0").as_bytes(),
            )
            .with_context(|| format!("cannot take the private file {} out of git", paths[0]))?;
        }
        Ok(paths)
    }
}

/// Whether `file` holds `text` in some commit that a branch or tag leads to.
pub fn was_committed(file: &Path, text: &str) -> bool {
    let mut search = beside(file);
    search.args([
        "log",
        "--all",
        "--diff-merges=first-parent",
        "-1",
        "--format=%h",
        "--no-textconv",
        "--no-show-signature",
        "-S",
        text,
        "--",
    ]);
    run(search.args(file.file_name()), b"").is_ok_and(|found| !found.is_empty())
}

/// Whether a filter such as git-crypt handles `file` on its way into git.
pub fn has_filter(file: &Path) -> bool {
    let answer = run(beside(file).args(["check-attr", "-z", "filter", "--"]).args(file.file_name()), b"");
    answer.is_ok_and(|answer| !answer.ends_with(b"\0unspecified\0") && !answer.ends_with(b"\0unset\0"))
}

fn beside(file: &Path) -> Command {
    command(&Path::new(".").join(file.parent().unwrap_or(file)))
}

/// What git prints.
pub fn run(command: &mut Command, input: &[u8]) -> anyhow::Result<Vec<u8>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run git")?;
    let pipe = child.stdin.take().filter(|_| !input.is_empty());
    let output = std::thread::scope(|scope| {
        if let Some(mut pipe) = pipe {
            // If git has left already, its complaint says more than this error.
            scope.spawn(move || drop(pipe.write_all(input)));
        }
        child.wait_with_output()
    })?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", complaint.lines().next().unwrap_or("git failed"));
    Ok(output.stdout)
}

/// Git, without the settings by which a repository could make it start a monitor or a hook, or fetch.
pub fn command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).env("GIT_NO_LAZY_FETCH", "1");
    command.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
    command
}

/// To compare a file with the index, git runs its filter: a command that a stranger's archive could name.
/// Without it the file counts as changed.
pub fn command_without_filters(folder: &Path) -> anyhow::Result<Command> {
    let pattern = r"^filter\..*\.(clean|process|required)$";
    let listing = command(folder).args(["config", "-z", "--name-only", "--get-regexp", pattern]).output();
    let listing = listing.context("cannot run git")?.stdout;
    let keys: Vec<&[u8]> = listing.split(|byte| *byte == 0).filter(|key| !key.is_empty()).collect();
    // The caller's own settings, such as `safe.directory`, come first.
    let given = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0_u16);
    let mut command = command(folder);
    for (index, key) in (usize::from(given)..).zip(&keys) {
        command.env(format!("GIT_CONFIG_KEY_{index}"), OsStr::from_bytes(key));
        command.env(format!("GIT_CONFIG_VALUE_{index}"), "");
    }
    command.env("GIT_CONFIG_COUNT", (usize::from(given) + keys.len()).to_string());
    Ok(command)
}
