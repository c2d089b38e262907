//! Reads the files under the paths given to lint, with the settings that apply to them.

mod git;
mod links;
mod renders;
mod specs;
mod staged;
mod view;
mod walk;

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, ensure};
pub(super) use links::{is_null, resolve_within};
pub use specs::specs;
pub use view::View;

use crate::app::settings::{self, PathMap, Settings};
use crate::base::{FileSet, Task, Unchecked};

/// Several times the largest manifests in common use, which are operators' bundles of about 2 MiB.
pub const LARGEST_FILE: u64 = 8 << 20;

#[derive(Default)]
pub struct Scan {
    /// By the paths that the user typed, which are the ones to show.
    pub files: FileSet,
    pub view: View,
    /// What could not be read.
    pub unchecked: Vec<Unchecked>,
    pub renders: renders::Renders,
    indexes: Vec<anyhow::Result<git::Index>>,
}

/// A file or folder that the user named.
pub struct Target {
    /// As typed, without `./`. Empty for the current folder.
    shown: String,
    real: PathBuf,
    /// Where it lies itself, if it is a link.
    unfollowed: PathBuf,
}

impl Target {
    pub fn new(path: &Path) -> anyhow::Result<Self> {
        let real = fs::canonicalize(path).with_context(|| format!("cannot read {}", path.display()))?;
        let itself = path
            .parent()
            .zip(path.file_name())
            .and_then(|(folder, name)| Some(fs::canonicalize(Path::new(".").join(folder)).ok()?.join(name)));
        Ok(Self { shown: slashed(path), unfollowed: itself.unwrap_or_else(|| real.clone()), real })
    }

    fn folder(&self) -> &Path {
        self.real.parent().filter(|_| !self.real.is_dir()).unwrap_or(&self.real)
    }
}

/// Reads everything that `settings` do not exclude.
pub fn read(targets: &[Target], settings: &Settings) -> Scan {
    let _task = Task::new("Reading files");
    let (mut scan, indexes) = rayon::join(|| walk::all(targets, settings), || git::indexes(targets));
    scan.renders = renders::without_stale_files(targets, &mut scan.files);
    Scan { view: View::new(targets, &scan.files), indexes, ..scan }
}

/// A settings file, not yet parsed.
pub struct SettingsFile {
    pub path: String,
    pub text: String,
    pub path_map: PathMap,
}

/// The `named` settings file, or else the nearest one at or above all targets, within their repository.
pub fn settings_file(targets: &[Target], named: Option<&Path>) -> anyhow::Result<Option<SettingsFile>> {
    let Some(path) = named.map(Path::to_owned).or_else(|| nearest_settings(targets)) else { return Ok(None) };
    let load = || {
        let metadata = fs::metadata(&path)?;
        ensure!(metadata.is_file() && metadata.len() <= LARGEST_FILE, "not a regular file of up to 8 MiB");
        let absolute = std::path::absolute(&path)?;
        let folder = fs::canonicalize(absolute.parent().unwrap_or(&absolute))?;
        let mut path_map = PathMap::default();
        for target in targets {
            if let Ok(inner) = target.real.strip_prefix(&folder) {
                path_map.add(&target.shown, "", &slashed(inner));
            } else if let Ok(outer) = folder.strip_prefix(&target.real) {
                path_map.add(&target.shown, &slashed(outer), "");
            }
        }
        let here = fs::canonicalize(".")?;
        let shown = slashed(path.strip_prefix(here).unwrap_or(&path));
        Ok(SettingsFile { path: shown, text: fs::read_to_string(&path)?, path_map })
    };
    load().map(Some).with_context(|| format!("cannot read {}", path.display()))
}

fn nearest_settings(targets: &[Target]) -> Option<PathBuf> {
    let above_all = |folder: &&Path| targets.iter().all(|target| target.real.starts_with(folder));
    let mut folders = targets.first()?.folder().ancestors().filter(above_all);
    let last =
        folders.find(|folder| folder.join(settings::FILE_NAME).exists() || folder.join(".git").exists())?;
    Some(last.join(settings::FILE_NAME)).filter(|path| path.exists())
}

/// A path as findings show it.
fn slashed(path: &Path) -> String {
    let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
