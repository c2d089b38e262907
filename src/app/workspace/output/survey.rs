//! Compares the output folder with a render.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;

use anyhow::Context;
use rayon::prelude::*;

use super::{OutputFolder, WRITTEN, folders};
use crate::app::workspace::disk;
use crate::base::{Task, prose, refuse};
use crate::cluster::render::Output;
use crate::cluster::render::manifest::FileRecord;

/// What it takes to make the folder hold a render.
#[derive(Default)]
pub struct Work<'a> {
    /// Ordered by path.
    pub(super) write: Vec<(&'a str, &'a Output)>,
    pub(super) remove: Vec<&'a str>,
    /// Private files with the right content that others can read.
    pub(super) protect: Vec<&'a str>,
    pub(super) absent_folders: HashSet<&'a str>,
    pub(super) edited: Vec<&'a str>,
    /// The private files among those that it overwrites or removes.
    pub(super) replaced_private: Vec<&'a str>,
    pub(super) leaves_private_files: bool,
}

impl Work<'_> {
    /// How many files it writes and removes.
    pub fn counts(&self) -> (usize, usize) {
        (self.write.len(), self.remove.len())
    }
}

#[derive(Clone, Copy)]
enum Found {
    Absent,
    Same { is_exposed: bool },
    Different,
}

enum Author {
    Clustergen,
    /// Somebody changed a file of ours.
    Editor,
    Stranger,
}

impl OutputFolder {
    /// Refuses if anything of somebody else's is in the way. Without the store's `salt`, private files stay as they are.
    pub fn survey<'a>(
        &'a self,
        files: &'a BTreeMap<String, Output>,
        salt: Option<&str>,
    ) -> anyhow::Result<Work<'a>> {
        let _task = Task::new("Comparing with the files on disk");
        let (leaves_private_files, salt) = (salt.is_none(), salt.unwrap_or_default());
        let wanted = files.iter().filter(|(_, output)| !(output.private && leaves_private_files));
        let wanted: Vec<(&str, &Output)> = wanted.map(|(path, output)| (&**path, output)).collect();
        let (found, absent_folders) = rayon::join(
            || {
                wanted
                    .par_iter()
                    .map(|(path, output)| self.compare(path, output))
                    .collect::<anyhow::Result<Vec<_>>>()
            },
            || self.absent_folders(files.keys().map(String::as_str).chain([WRITTEN])),
        );
        let mut work = Work { absent_folders: absent_folders?, leaves_private_files, ..Work::default() };
        let (mut settled, mut different) = (HashSet::with_capacity(wanted.len()), Vec::new());
        for (found, (path, output)) in found?.into_iter().zip(wanted) {
            match found {
                Found::Same { is_exposed } => work.protect.extend(is_exposed.then_some(path)),
                Found::Absent | Found::Different => work.write.push((path, output)),
            }
            match found {
                Found::Different => different.push(path),
                Found::Same { .. } | Found::Absent => _ = settled.insert(path),
            }
        }

        let known = self.records_except(&settled);
        let mut obsolete: Vec<&str> =
            known.keys().copied().filter(|path| !files.contains_key(*path)).collect();
        let was_private =
            |path: &str| known.get(path).is_some_and(|records| records.iter().any(|record| record.private));
        obsolete.retain(|path| !(leaves_private_files && was_private(path)));
        obsolete.sort_unstable();
        self.absent_folders(obsolete.iter().copied())?;
        let author = |&path: &&'a str| Ok((path, self.author(path, known.get(path), salt)?));
        let authors: Vec<_> =
            different.par_iter().chain(&obsolete).map(author).collect::<anyhow::Result<_>>()?;
        let mut foreign = Vec::new();
        for (path, author) in authors {
            let was_private = was_private(path);
            let is_gits = self.merged_text.is_some() && !was_private;
            work.edited.extend((matches!(author, Some(Author::Editor)) && !is_gits).then_some(path));
            let is_ours = matches!(author, Some(Author::Clustergen | Author::Editor));
            work.replaced_private.extend((was_private && is_ours).then_some(path));
            match (author, files.contains_key(path)) {
                (Some(Author::Stranger), true) => foreign.push(path),
                (Some(Author::Clustergen | Author::Editor), false) => work.remove.push(path),
                _ => {}
            }
        }
        if !foreign.is_empty() {
            return refuse(
                format!(
                    "clustergen did not write these files, and will not overwrite them: {}",
                    self.list(&foreign)
                ),
                "move them away, or choose another folder with --out",
            );
        }
        Ok(work)
    }

    fn metadata(&self, path: &str) -> anyhow::Result<Option<Metadata>> {
        let full = self.root.join(path);
        match fs::symlink_metadata(&full) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            result => result.map(Some).with_context(|| format!("cannot read {}", full.display())),
        }
    }

    fn compare(&self, path: &str, wanted: &Output) -> anyhow::Result<Found> {
        let Some(metadata) = self.metadata(path)? else { return Ok(Found::Absent) };
        let is_same = metadata.is_file()
            && metadata.len() == wanted.bytes.len() as u64
            && disk::starts_with(&self.root.join(path), &wanted.bytes);
        let is_exposed = wanted.private && metadata.permissions().mode() & 0o077 != 0;
        Ok(if is_same { Found::Same { is_exposed } } else { Found::Different })
    }

    /// Everything that clustergen is known to have written at each path.
    fn records_except(&self, paths: &HashSet<&str>) -> HashMap<&str, Vec<FileRecord>> {
        let mut known: HashMap<&str, Vec<FileRecord>> = HashMap::new();
        for text in self.manifest_text.iter().chain([&self.written_text]).chain(&self.merged_text) {
            let records = text.par_lines().filter_map(FileRecord::parse);
            for (path, record) in records.filter(|(path, _)| !paths.contains(path)).collect::<Vec<_>>() {
                known.entry(path).or_default().push(record);
            }
        }
        known
    }

    /// Who wrote what lies at `path`, if anything does.
    fn author(
        &self,
        path: &str,
        known: Option<&Vec<FileRecord>>,
        salt: &str,
    ) -> anyhow::Result<Option<Author>> {
        let Some(metadata) = self.metadata(path)? else { return Ok(None) };
        let Some(known) = known.filter(|_| !metadata.is_dir()) else { return Ok(Some(Author::Stranger)) };
        let is_recorded = |bytes: Vec<u8>| {
            known.iter().any(|record| FileRecord::new(&bytes, record.private, salt) == *record)
        };
        // While it waited for `--force`, an emptied ignore file would show the keys to git.
        let is_emptied =
            path == ".gitignore" && self.read(path).is_some_and(|bytes| bytes.trim_ascii().is_empty());
        let is_ours = metadata.is_file() && (is_emptied || self.read(path).is_some_and(is_recorded));
        Ok(Some(if is_ours { Author::Clustergen } else { Author::Editor }))
    }

    /// Refuses a symlink among the folders of `paths`, which would take a write out of the output folder.
    fn absent_folders<'a>(&self, paths: impl Iterator<Item = &'a str>) -> anyhow::Result<HashSet<&'a str>> {
        let look =
            |folder| (folder, fs::symlink_metadata(self.root.join(folder)).ok().map(|found| found.is_dir()));
        let seen: Vec<(&str, Option<bool>)> = folders(paths).into_par_iter().map(look).collect();
        if let Some((odd, _)) = seen.iter().find(|(_, is_folder)| *is_folder == Some(false)) {
            return refuse(
                format!("{} is a symlink or a file where a folder belongs", self.root.join(odd).display()),
                "remove it",
            );
        }
        Ok(seen.into_iter().filter(|(_, is_folder)| is_folder.is_none()).map(|(folder, _)| folder).collect())
    }

    pub fn refuse_edited(&self, work: &Work<'_>) -> anyhow::Result<()> {
        if work.edited.is_empty() {
            return Ok(());
        }
        refuse(
            format!("these files were edited by hand: {}", self.list(&work.edited)),
            "move the edits into the spec, then pass --force to overwrite them",
        )
    }

    fn list(&self, paths: &[&str]) -> String {
        prose::list(paths.iter().map(|path| self.root.join(path).display().to_string()))
    }
}
