//! Changes the output folder so that a run may die at any moment.

use std::fs;

use anyhow::Context;
use rayon::prelude::*;

use super::survey::Work;
use super::{OutputFolder, UNFINISHED, WRITTEN, folders};
use crate::app::workspace::disk::{self, PUBLIC_FOLDER};
use crate::base::Task;
use crate::cluster::render::Output;
use crate::cluster::render::manifest::{self, FileRecord, Manifest};

const LOCAL: &str = ".clustergen/local";
const SCRATCH: &str = ".clustergen/local/scratch";

impl OutputFolder {
    /// Keeps `report` until `forget_report`, so that a run which dies in between does not take its steps with it.
    pub fn begin(&self, report: Option<&str>) -> anyhow::Result<()> {
        disk::make_folders(&self.root, PUBLIC_FOLDER)?;
        disk::remove_folder(&self.root.join(SCRATCH))?;
        for folder in [".clustergen", LOCAL, SCRATCH] {
            disk::make_folder(&self.root.join(folder), PUBLIC_FOLDER)?;
        }
        report.map_or(Ok(()), |report| self.put(UNFINISHED, 0, &Output::public(report)))
    }

    /// In an order that never leaves a private file visible to git, or a file of ours unrecorded.
    pub fn apply(&self, work: &Work<'_>, manifest: &Manifest, manifest_text: &str) -> anyhow::Result<()> {
        let written = if work.leaves_private_files {
            self.with_own_private_lines(manifest)
        } else {
            manifest.file_lines()
        };
        let meanwhile = if work.write.is_empty() { None } else { Some(self.written_text.clone() + &written) };
        if let Some(both) = &meanwhile {
            self.put(WRITTEN, 0, &Output::public(both))?;
        }
        work.remove.iter().try_for_each(|path| disk::remove(&self.root.join(path)))?;
        for folder in folders(work.remove.iter().copied()).into_iter().rev() {
            // Fails, as it should, where anything is left.
            let _ = fs::remove_dir(self.root.join(folder));
        }
        self.write_files(work)?;
        work.protect.iter().try_for_each(|path| disk::make_private(&self.root.join(path)))?;
        if !self.has_manifest(manifest_text) {
            self.put(manifest::PATH, 0, &Output::public(manifest_text))?;
        }
        if *meanwhile.as_ref().unwrap_or(&self.written_text) != written {
            self.put(WRITTEN, 0, &Output::public(written))?;
        }
        fs::remove_dir(self.root.join(SCRATCH)).context("cannot remove the scratch folder")
    }

    /// The manifest's public files, and the private ones that were last written on this machine.
    fn with_own_private_lines(&self, manifest: &Manifest) -> String {
        let is_public = |path: &str| manifest.files.get(path).is_some_and(|record| !record.private);
        let is_kept = |line: &&str| {
            FileRecord::parse(line).is_some_and(|(path, record)| record.private && !is_public(path))
        };
        let lines = manifest.file_lines();
        let public = lines.lines().filter(|line| line.starts_with("public "));
        public.chain(self.written_text.lines().filter(is_kept)).flat_map(|line| [line, "\n"]).collect()
    }

    pub fn forget_report(&self) -> anyhow::Result<()> {
        disk::remove(&self.root.join(UNFINISHED))
    }

    /// Everything reaches its place by a rename: each file by itself, or a new host's folder as a whole,
    /// which takes a fraction of the time.
    fn write_files<'a>(&self, work: &Work<'a>) -> anyhow::Result<()> {
        let destination = |path: &'a str| {
            let folder = path.match_indices('/').nth(1).map(|(end, _)| &path[..end]);
            folder.filter(|folder| work.absent_folders.contains(folder)).unwrap_or(path)
        };
        let batches = work.write.chunk_by(|a, b| destination(a.0) == destination(b.0));
        let batches: Vec<_> = batches.map(|files| (destination(files[0].0), files)).collect();
        for folder in folders(batches.iter().map(|(destination, _)| *destination)) {
            disk::make_folder(&self.root.join(folder), PUBLIC_FOLDER)?;
        }
        let task = Task::counted("Writing files", work.write.len());
        let (first, rest): (Vec<_>, Vec<_>) =
            batches.into_iter().partition(|(path, _)| *path == ".gitignore");
        for batches in [first, rest] {
            batches.into_par_iter().enumerate().try_for_each(|(scratch, (destination, files))| {
                match files {
                    [(path, output)] if *path == destination => self.put(path, scratch, output)?,
                    _ => self.put_folder(destination, scratch, files)?,
                }
                files.iter().for_each(|_| task.advance());
                anyhow::Ok(())
            })?;
        }
        Ok(())
    }

    fn put(&self, path: &str, scratch: usize, output: &Output) -> anyhow::Result<()> {
        let scratch = self.root.join(format!("{SCRATCH}/{scratch}"));
        disk::replace(&self.root.join(path), &scratch, &output.bytes, output.mode())
    }

    fn put_folder(&self, folder: &str, scratch: usize, files: &[(&str, &Output)]) -> anyhow::Result<()> {
        let scratch = self.root.join(format!("{SCRATCH}/{scratch}"));
        let inside = |path: &str| scratch.join(&path[folder.len() + 1..]);
        let cannot_write = |path: &str| format!("cannot write {}", self.root.join(path).display());
        disk::make_folder(&scratch, PUBLIC_FOLDER)?;
        for inner in folders(files.iter().map(|(path, _)| *path)) {
            if inner.len() > folder.len() {
                disk::make_folder(&inside(inner), PUBLIC_FOLDER)?;
            }
        }
        for (path, output) in files {
            disk::create(&inside(path), &output.bytes, output.mode()).with_context(|| cannot_write(path))?;
        }
        fs::rename(&scratch, self.root.join(folder)).with_context(|| cannot_write(folder))
    }
}
