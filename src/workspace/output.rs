//! The output folder. Only files that clustergen wrote there are ever overwritten or removed.
//!
//! Two records say which those are. The manifest is committed, so it arrives with a teammate's public files.
//! `local/written` is not, so it still describes this machine's private files after a `git pull`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use rayon::prelude::*;

use super::disk::{self, PRIVATE_FILE, PUBLIC_FOLDER};
use crate::render::Output;
use crate::render::manifest::{self, FileRecord, Manifest};

const LOCAL: &str = ".clustergen/local";
const WRITTEN: &str = ".clustergen/local/written";
const SCRATCH: &str = ".clustergen/local/scratch";
/// The report of a run that has not finished.
const UNFINISHED: &str = ".clustergen/local/unfinished.json";
const LISTED_PATHS: usize = 10;

pub struct Folder {
    root: PathBuf,
    manifest_text: Option<String>,
    written_text: String,
}

/// What it takes to make the folder hold a render.
#[derive(Default)]
pub struct Work<'a> {
    write: Vec<(&'a str, &'a Output)>,
    remove: Vec<&'a str>,
    /// Private files with the right content that others can read.
    protect: Vec<&'a str>,
    edited: Vec<&'a str>,
}

enum Found {
    Absent,
    Same { is_exposed: bool },
    Ours,
    Edited,
    Foreign,
}

impl Folder {
    pub fn open(root: &Path) -> anyhow::Result<Self> {
        let manifest_text = disk::read_if_present(&root.join(manifest::PATH))?;
        let written_text = disk::read_if_present(&root.join(WRITTEN))?.unwrap_or_default();
        Ok(Self { root: root.to_owned(), manifest_text, written_text })
    }

    pub fn manifest(&self) -> Option<Manifest> {
        self.manifest_text.as_deref().map(Manifest::parse)
    }

    pub fn has_manifest(&self, text: &str) -> bool {
        self.manifest_text.as_deref() == Some(text)
    }

    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        disk::read(&self.root.join(path), crate::spec::MAX_BYTES as u64).ok()
    }

    pub fn unfinished(&self) -> Option<String> {
        disk::read_if_present(&self.root.join(UNFINISHED)).ok().flatten()
    }

    /// Compares the disk with `files`, and refuses if anything of somebody else's is in the way.
    pub fn survey<'a>(&'a self, files: &'a BTreeMap<String, Output>, salt: &str) -> anyhow::Result<Work<'a>> {
        let mut known: HashMap<&str, Vec<FileRecord>> = HashMap::new();
        for text in self.manifest_text.iter().chain([&self.written_text]) {
            FileRecord::parse_all(text)
                .for_each(|(path, record)| known.entry(path).or_default().push(record));
        }
        let wanted = files.iter().map(|(path, output)| (path.as_str(), Some(output)));
        let obsolete = known.keys().filter(|path| !files.contains_key(**path)).map(|path| (*path, None));
        let mut paths: Vec<(&str, Option<&Output>)> = wanted.chain(obsolete).collect();
        paths.sort_by_key(|(path, _)| *path);
        self.check_folders(paths.iter().map(|(path, _)| *path).chain([WRITTEN]))?;

        let found = paths.par_iter().map(|(path, wanted)| self.inspect(path, *wanted, known.get(path), salt));
        let (mut work, mut foreign) = (Work::default(), Vec::new());
        for (found, (path, wanted)) in found.collect::<anyhow::Result<Vec<_>>>()?.into_iter().zip(paths) {
            work.edited.extend(matches!(found, Found::Edited).then_some(path));
            match (found, wanted) {
                (Found::Same { is_exposed }, _) => work.protect.extend(is_exposed.then_some(path)),
                (Found::Absent | Found::Foreign, None) => {}
                (Found::Foreign, Some(_)) => foreign.push(path),
                (_, Some(output)) => work.write.push((path, output)),
                (_, None) => work.remove.push(path),
            }
        }
        if !foreign.is_empty() {
            bail!(
                "clustergen did not write these files, and will not overwrite them:\n{}help: move them away, or choose another folder with --out",
                self.list(&foreign)
            );
        }
        Ok(work)
    }

    fn inspect(
        &self,
        path: &str,
        wanted: Option<&Output>,
        known: Option<&Vec<FileRecord>>,
        salt: &str,
    ) -> anyhow::Result<Found> {
        let full = self.root.join(path);
        let metadata = match fs::symlink_metadata(&full) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Found::Absent),
            result => result.with_context(|| format!("cannot read {}", full.display()))?,
        };
        let unfamiliar = if known.is_some() && !metadata.is_dir() { Found::Edited } else { Found::Foreign };
        let Some(bytes) = metadata.is_file().then(|| self.read(path)).flatten() else {
            return Ok(unfamiliar);
        };
        if let Some(wanted) = wanted.filter(|wanted| *wanted.bytes == *bytes) {
            return Ok(Found::Same {
                is_exposed: wanted.private && metadata.permissions().mode() & 0o077 != 0,
            });
        }
        let is_ours = known
            .into_iter()
            .flatten()
            .any(|record| FileRecord::new(&bytes, record.private, salt) == *record);
        Ok(if is_ours { Found::Ours } else { unfamiliar })
    }

    /// A symlink among the folders would take a write out of the output folder.
    fn check_folders<'a>(&self, paths: impl Iterator<Item = &'a str>) -> anyhow::Result<()> {
        let is_odd =
            |folder: &&str| fs::symlink_metadata(self.root.join(folder)).is_ok_and(|found| !found.is_dir());
        match folders(paths).into_par_iter().find_first(is_odd) {
            Some(odd) => bail!(
                "{} is a symlink or a file where a folder belongs\nhelp: remove it",
                self.root.join(odd).display()
            ),
            None => Ok(()),
        }
    }

    pub fn refuse_edited(&self, work: &Work<'_>) -> anyhow::Result<()> {
        if work.edited.is_empty() {
            return Ok(());
        }
        bail!(
            "these files were edited by hand:\n{}help: move the edits into the spec, then pass --force to overwrite them",
            self.list(&work.edited)
        );
    }

    fn list(&self, paths: &[&str]) -> String {
        let lines: String = paths
            .iter()
            .take(LISTED_PATHS)
            .map(|path| format!("  {}\n", self.root.join(path).display()))
            .collect();
        if paths.len() > LISTED_PATHS {
            format!("{lines}  and {} more\n", paths.len() - LISTED_PATHS)
        } else {
            lines
        }
    }

    /// Keeps `report` until `finish`, so that a run which dies in between does not take its steps with it.
    pub fn begin(&self, report: Option<&str>) -> anyhow::Result<()> {
        let scratch = self.root.join(SCRATCH);
        fs::create_dir_all(&self.root)
            .with_context(|| format!("cannot make the folder {}", self.root.display()))?;
        if scratch.exists() {
            fs::remove_dir_all(&scratch).with_context(|| format!("cannot clear {}", scratch.display()))?;
        }
        for folder in [".clustergen", LOCAL, SCRATCH] {
            disk::make_folder(&self.root.join(folder), PUBLIC_FOLDER)?;
        }
        report.map_or(Ok(()), |report| self.put(UNFINISHED, 0, &Output::public(report)))
    }

    /// In an order that never leaves a private file visible to git, or a file of ours unrecorded.
    pub fn finish(&self, work: &Work<'_>, manifest: &Manifest, manifest_text: &str) -> anyhow::Result<()> {
        let written: String = manifest.files.iter().map(|(path, record)| record.line(path)).collect();
        if !work.write.is_empty() {
            self.put(WRITTEN, 0, &Output::public(self.written_text.clone() + &written))?;
        }
        work.remove.iter().try_for_each(|path| disk::remove(&self.root.join(path)))?;
        for folder in folders(work.remove.iter().copied()).into_iter().rev() {
            // Fails, as it should, where anything is left.
            let _ = fs::remove_dir(self.root.join(folder));
        }
        for folder in folders(work.write.iter().map(|(path, _)| *path)) {
            disk::make_folder(&self.root.join(folder), PUBLIC_FOLDER)?;
        }
        let (first, rest): (Vec<_>, Vec<_>) = work.write.iter().partition(|(path, _)| *path == ".gitignore");
        for batch in [first, rest] {
            batch
                .into_par_iter()
                .enumerate()
                .try_for_each(|(index, (path, output))| self.put(path, index, output))?;
        }
        for path in work.protect.iter().map(|path| self.root.join(path)) {
            disk::set_mode(&path, PRIVATE_FILE)
                .with_context(|| format!("cannot make {} private", path.display()))?;
        }
        if !self.has_manifest(manifest_text) {
            self.put(manifest::PATH, 0, &Output::public(manifest_text))?;
        }
        if !work.write.is_empty() || self.written_text != written {
            self.put(WRITTEN, 0, &Output::public(written))?;
        }
        disk::remove(&self.root.join(UNFINISHED))?;
        fs::remove_dir(self.root.join(SCRATCH)).context("cannot remove the scratch folder")
    }

    fn put(&self, path: &str, scratch: usize, output: &Output) -> anyhow::Result<()> {
        disk::replace(
            &self.root.join(path),
            &self.root.join(format!("{SCRATCH}/{scratch}")),
            &output.bytes,
            output.mode(),
        )
    }
}

impl Work<'_> {
    /// How many files it writes and removes.
    pub fn counts(&self) -> (usize, usize) {
        (self.write.len(), self.remove.len())
    }
}

/// Every folder on the way to these files, parents first.
fn folders<'a>(paths: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    let mut folders = BTreeSet::new();
    for mut path in paths {
        while let Some((parent, _)) = path.rsplit_once('/').filter(|(parent, _)| folders.insert(*parent)) {
            path = parent;
        }
    }
    folders
}
