//! The output folder. Only files that clustergen wrote there are ever overwritten or removed.
//!
//! Two records say which those are. The manifest is committed, so it arrives with a teammate's public files.
//! `local/written` is not, so it still describes this machine's private files after a `git pull`.

mod resalt;
mod secrets;
mod survey;
mod write;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::bail;

pub use survey::Work;

use super::disk;
use crate::cluster::render::manifest::{self, Manifest};

pub const WRITTEN: &str = ".clustergen/local/written";
/// The report of a run that has not finished.
const UNFINISHED: &str = ".clustergen/local/unfinished.json";

pub struct OutputFolder {
    root: PathBuf,
    manifest_text: Option<String>,
    written_text: String,
    /// During a merge, the lines of the files that git may have put here.
    merged_text: Option<String>,
}

impl OutputFolder {
    pub fn open(root: &Path) -> anyhow::Result<Self> {
        let path = root.join(manifest::PATH);
        let manifest_text = disk::read_if_present(&path)?;
        if let Some(format) = manifest_text.as_deref().and_then(manifest::newer_format) {
            bail!("{} has format {format}, from a newer clustergen; upgrade clustergen", path.display());
        }
        let written_text = disk::read_if_present(&root.join(WRITTEN))?.unwrap_or_default();
        Ok(Self { root: root.to_owned(), manifest_text, written_text, merged_text: None })
    }

    /// Git has mixed the public files of two renders, so a change to one of them is no edit by hand.
    pub fn take_over_from_git<'a>(
        &mut self,
        sides: impl Iterator<Item = &'a Manifest>,
        conflicts: &[String],
    ) {
        // Where it takes one host for another renamed, it moves files to paths that neither side has.
        let moved = conflicts
            .iter()
            .filter(|path| path.starts_with("hosts/"))
            .map(|path| format!("public - {path}\n"));
        self.merged_text = Some(sides.map(Manifest::file_lines).chain(moved).collect());
    }

    pub fn manifest(&self) -> Option<Manifest> {
        Some(Manifest::parse(self.manifest_text.as_deref()?).with_node_objects(|path| self.read(path)))
    }

    pub fn has_manifest(&self, text: &str) -> bool {
        self.manifest_text.as_deref() == Some(text)
    }

    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        disk::read(&self.root.join(path), crate::cluster::spec::MAX_BYTES as u64).ok()
    }

    pub fn unfinished(&self) -> Option<String> {
        disk::read_if_present(&self.root.join(UNFINISHED)).ok().flatten()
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
