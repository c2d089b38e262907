//! The files of a git commit, and the commits of a merge that is under way.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::git;
use crate::base::refuse;

pub struct Commit {
    top: PathBuf,
    id: String,
    /// As the user knows it.
    pub name: String,
}

/// A merge, or one commit of a rebase or cherry-pick, that git has stopped at.
pub struct Merge {
    pub base: Option<Commit>,
    pub ours: Commit,
    pub theirs: Commit,
}

fn top_around(folder: &Path) -> Option<PathBuf> {
    Some(git::top_of(&fs::canonicalize(folder).ok()?)?.to_owned())
}

fn ask(top: &Path, arguments: &[&str]) -> anyhow::Result<String> {
    let answer = git::run(git::command(top).arg("--literal-pathspecs").args(arguments), b"")?;
    Ok(String::from_utf8_lossy(&answer).trim_end_matches('\n').to_owned())
}

impl Commit {
    /// In the repository around `folder`.
    pub fn named(folder: &Path, name: &str) -> anyhow::Result<Self> {
        let Some(top) = top_around(folder) else {
            return refuse(
                format!("{} is in no git repository, so there is no revision {name:?}", folder.display()),
                "leave out --from, to compare with the last render",
            );
        };
        ask(&top, &["rev-parse", "--git-dir"]).context("git cannot read this repository")?;
        Self::find(&top, name).map_or_else(
            || {
                refuse(
                    format!("git knows no commit {name:?}"),
                    "give a branch, tag or commit, like origin/main or HEAD~1; in a shallow clone, fetch it first",
                )
            },
            Ok,
        )
    }

    fn find(top: &Path, name: &str) -> Option<Self> {
        let resolve =
            |name: &str| ask(top, &["rev-parse", "--verify", "--quiet", "--end-of-options", name]).ok();
        // In two steps, because `:/words` would take the suffix for more words.
        let id = resolve(&format!("{}^{{commit}}", resolve(name)?))?;
        let is_one = id.chars().all(|c| c.is_ascii_hexdigit());
        is_one.then(|| Self { top: top.to_owned(), id, name: name.to_owned() })
    }

    /// `path` from the top of the worktree, whether it exists or not. None if it lies outside.
    fn inner(&self, path: &Path) -> Option<String> {
        let path = std::path::absolute(path).ok()?;
        let real = |above: &Path| Some(fs::canonicalize(above).ok()?.join(path.strip_prefix(above).ok()?));
        let inner: PathBuf = path.ancestors().find_map(real)?.strip_prefix(&self.top).ok()?.iter().collect();
        inner.to_str().map(str::to_owned)
    }

    pub fn file(&self, path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
        Ok(self.files(path)?.remove(""))
    }

    /// The regular files at or below `path`, by their paths from there.
    pub fn files(&self, path: &Path) -> anyhow::Result<HashMap<String, Vec<u8>>> {
        let Some(inner) = self.inner(path) else { return Ok(HashMap::new()) };
        let wanted = if inner.is_empty() { "." } else { &inner };
        let listing = ask(&self.top, &["ls-tree", "-r", "-z", &self.id, "--", wanted])?;
        let entries = listing.split('\0').filter_map(|record| {
            let (fields, path) = record.split_once('\t').filter(|_| record.starts_with("100"))?;
            Some((below(&inner, path)?, fields.rsplit(' ').next()?))
        });
        let (paths, blobs): (Vec<&str>, Vec<&str>) = entries.unzip();
        let requests: String = blobs.iter().flat_map(|blob| [blob, "\n"]).collect();
        let read = || -> Option<HashMap<_, _>> {
            let replies =
                git::run(git::command(&self.top).args(["cat-file", "--batch"]), requests.as_bytes());
            let replies = replies.ok()?;
            let mut rest = replies.as_slice();
            paths.iter().map(|path| Some(((*path).to_owned(), next_blob(&mut rest)?.to_vec()))).collect()
        };
        read().map_or_else(
            || {
                refuse(
                    format!("git lacks the content of {} at {}", path.display(), self.name),
                    "clustergen fetches nothing: in a partial clone, fetch that commit without a filter",
                )
            },
            Ok,
        )
    }

    /// The folder in which a file of this name held `text`.
    pub fn folder_of(&self, name: &str, text: &str) -> Option<PathBuf> {
        let listing = ask(&self.top, &["ls-tree", "-r", "-z", "--name-only", &self.id]).ok()?;
        let mut paths =
            listing.split('\0').map(|path| self.top.join(path)).filter(|path| path.ends_with(name));
        let holds_it = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(text);
        Some(paths.find(|path| self.file(path).ok().flatten().is_some_and(holds_it))?.parent()?.to_owned())
    }
}

fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    Path::new(path).strip_prefix(folder).ok()?.to_str()
}

/// Takes one reply of `git cat-file --batch` off `replies`.
fn next_blob<'a>(replies: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (header, rest) = replies.split_at(memchr::memchr(b'\n', replies)? + 1);
    let size = str::from_utf8(header).ok()?.split_whitespace().nth(2)?.parse().ok()?;
    let (blob, rest) = rest.split_at_checked(size)?;
    *replies = rest.get(1..)?;
    Some(blob)
}

impl Merge {
    pub fn around(folder: &Path) -> anyhow::Result<Option<Self>> {
        let Some(top) = top_around(folder) else { return Ok(None) };
        let Some(ours) = Commit::find(&top, "HEAD") else { return Ok(None) };
        let own = top.join(ask(&top, &["rev-parse", "--git-dir"])?);
        if let Some(theirs) = Commit::find(&top, "MERGE_HEAD") {
            if fs::read_to_string(own.join("MERGE_HEAD")).is_ok_and(|heads| heads.lines().count() > 1) {
                return refuse("git is merging several branches at once", "abort, and merge one at a time");
            }
            let base = ask(&top, &["merge-base", &ours.id, &theirs.id]).ok();
            return Ok(Some(Self { base: base.and_then(|id| Commit::find(&top, &id)), ours, theirs }));
        }
        // Git can leave REBASE_HEAD behind.
        let is_rebasing = ["rebase-merge", "rebase-apply"].iter().any(|state| own.join(state).exists());
        let names = is_rebasing.then_some("REBASE_HEAD").into_iter().chain(["CHERRY_PICK_HEAD"]);
        let theirs = names.filter_map(|name| Commit::find(&top, name)).next();
        Ok(theirs.map(|theirs| Self { base: Commit::find(&top, &format!("{}^", theirs.id)), ours, theirs }))
    }

    /// The files below `folder` that git could not settle, by their paths from there.
    pub fn conflicts(&self, folder: &Path) -> anyhow::Result<Vec<String>> {
        let Some(inner) = self.ours.inner(folder) else { return Ok(Vec::new()) };
        let listing = ask(&self.ours.top, &["ls-files", "-z", "--unmerged"])?;
        let paths = listing.split('\0').filter_map(|record| below(&inner, record.split_once('\t')?.1));
        Ok(paths.map(str::to_owned).collect())
    }
}
