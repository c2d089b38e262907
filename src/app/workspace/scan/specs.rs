//! Finds the specs below a folder, without reading the rest.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Target, slashed};
use crate::app::settings::{Settings, join};
use crate::app::workspace::disk;
use crate::base::{File, FileSet};
use crate::cluster::lock::Lock;
use crate::cluster::render::manifest;
use crate::cluster::spec;

/// Those that neither git ignores nor `settings` exclude, in order. Another repository inside keeps its own.
pub fn specs(target: &Target, settings: &Settings) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(&target.real);
    walk.hidden(false).ignore(false).require_git(false).filter_entry(|entry| {
        let is_foreign = || [".git", manifest::PATH].iter().any(|mark| entry.path().join(mark).exists());
        entry.file_name() != ".git" && !(entry.file_type().is_some_and(|kind| kind.is_dir()) && is_foreign())
    });
    let files = walk.build().flatten().filter_map(|entry| {
        entry.path().extension().filter(|extension| *extension == "toml" || *extension == "lock")?;
        let shown = join(&target.shown, &slashed(entry.path().strip_prefix(&target.real).ok()?));
        let bytes = disk::read(entry.path(), spec::MAX_BYTES as u64).ok()?;
        (!settings.excludes(&shown, false)).then_some((shown, bytes))
    });
    let files: FileSet = files.collect();
    // A lock names its spec, however that is laid out.
    let named = |file: File<'_>| {
        let lock = Lock::parse(file.text().filter(|_| file.path.ends_with(".lock"))?).ok()?;
        Some(Path::new(&**file.path).with_file_name(lock.spec))
    };
    let locked: HashSet<PathBuf> = files.iter().filter_map(named).collect();
    let specs =
        files.iter().filter(|file| spec::looks_like_spec(*file) || locked.contains(Path::new(&**file.path)));
    specs.map(|file| PathBuf::from(&**file.path)).collect()
}
