//! A spec, and where its other files lie.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::disk;
use crate::base::quote::shell_word;
use crate::base::{FileSet, Finding, Refusal, files, paths, refuse};
use crate::cluster::lock::{self, Lock};
use crate::cluster::spec::{self, Cluster, PrivateSource, ProgramSource};
use crate::release::Etcd;

/// For a file that the spec names.
const MAX_SOURCE_BYTES: u64 = 4 << 20;

pub struct Project {
    pub cluster: Cluster,
    /// The spec's file name, and its folder: empty for the current one.
    pub spec_name: String,
    folder: PathBuf,
    pub out: PathBuf,
    pub(super) private_sources: Vec<PrivateSource>,
}

/// A spec that was read, valid or not.
#[derive(Default)]
pub struct Opened {
    pub project: Option<Project>,
    pub findings: Vec<Finding>,
    /// What the findings point into.
    pub files: FileSet,
}

impl Project {
    pub fn open(spec: &Path, out: Option<&Path>) -> anyhow::Result<Opened> {
        let spec = if spec.is_dir() { &spec.join("spec.toml") } else { spec };
        let bytes = disk::read(spec, spec::MAX_BYTES as u64).with_context(|| {
            let hint =
                if spec.exists() { "" } else { " (give its path, or write one with `clustergen init`)" };
            format!("cannot read the spec {}{hint}", spec.display())
        })?;
        ensure!(
            spec.to_str().is_some(),
            Refusal::new(
                format!("the path {} is not UTF-8", spec.display()),
                "rename it, or run this from its folder"
            )
        );
        let files = FileSet::from_iter([(spec.to_string_lossy(), bytes)]);
        Ok(files.iter().next().map(|file| Self::parse(file, out)).unwrap_or_default())
    }

    pub(super) fn parse(file: files::File<'_>, out: Option<&Path>) -> Opened {
        let path = Path::new(&**file.path);
        let folder = path.parent().unwrap_or(Path::new(""));
        let parsed = spec::parse(file, &|source| read_beside(file, source));
        let project = parsed.cluster.map(|cluster| Self {
            out: out.map_or_else(|| folder.join("rendered").join(&cluster.name), Path::to_owned),
            spec_name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            folder: folder.to_owned(),
            private_sources: parsed.private_sources,
            cluster,
        });
        Opened { project, findings: parsed.findings, files: parsed.files }
    }

    /// The files that the specs among `files` include, wherever they lie.
    pub fn included_by(files: &FileSet) -> FileSet {
        let mut included = FileSet::default();
        for file in files.iter().filter(|file| spec::looks_like_spec(*file)) {
            let parts = spec::included(file, &|source| read_beside(file, source));
            parts.iter().for_each(|part| included.insert(part.path.clone(), part.bytes));
        }
        included
    }

    pub fn lock_path(&self) -> PathBuf {
        self.folder.join(format!("{}.lock", self.cluster.name))
    }

    pub fn secrets_path(&self) -> PathBuf {
        self.folder.join(format!("{}.secrets", self.cluster.name))
    }

    /// If the hosts' programs come from a folder here.
    pub fn programs_folder(&self) -> Option<PathBuf> {
        let Some(ProgramSource::Folder(path)) = &self.cluster.programs else { return None };
        Some(self.folder.join(path))
    }

    pub fn export_path(&self, form: &str) -> PathBuf {
        self.folder.join("exported").join(&self.cluster.name).join(form)
    }

    /// The spec's own private files: their paths on the hosts, and their text.
    pub(super) fn private_files(&self) -> impl Iterator<Item = (&str, &str)> {
        let files = self.cluster.settings.values().flat_map(|settings| &settings.files);
        files
            .filter(|(_, file)| file.private)
            .filter_map(|(path, file)| Some((&**path, file.text.as_deref()?)))
    }

    pub(super) fn private_sources(&self) -> impl Iterator<Item = PathBuf> {
        self.private_sources.iter().map(|source| self.folder.join(&source.path))
    }

    /// The command that renders it.
    pub fn render_command(&self) -> String {
        let (mut command, spec) = ("clustergen render".to_owned(), self.folder.join(&self.spec_name));
        if spec != Path::new("spec.toml") {
            command += &format!(" {}", shell_word(&spec.to_string_lossy()));
        }
        if self.out != self.folder.join("rendered").join(&self.cluster.name) {
            command += &format!(" --out {}", shell_word(&self.out.to_string_lossy()));
        }
        command
    }

    pub(super) fn folder(&self) -> &Path {
        if self.folder.as_os_str().is_empty() { Path::new(".") } else { &self.folder }
    }

    /// Keeps every other run out of this folder until the result is dropped, calling `waiting` if one is there.
    pub fn reserve(&self, waiting: impl FnOnce()) -> anyhow::Result<File> {
        disk::reserve(self.folder(), waiting)
    }

    /// Refuses `what` while the hosts of an imported cluster may still run on their old files.
    pub fn check_swapped(&self, what: &str) -> anyhow::Result<()> {
        if self.read_lock()?.is_some_and(|lock| lock.cluster.pending_swap.is_some()) {
            lock::must_wait_for_swap(what)?;
        }
        Ok(())
    }

    /// The version that a render would give the hosts.
    pub fn etcd_version(&self) -> anyhow::Result<Etcd> {
        Ok(self.cluster.etcd(self.read_lock()?.map(|lock| lock.cluster.etcd.version)))
    }

    /// This cluster's lock, if it has one. Refuses a spec whose name and lock have come apart.
    pub(super) fn read_lock(&self) -> anyhow::Result<Option<Lock>> {
        let path = self.lock_path();
        let Some(text) = disk::read_if_present(&path)? else {
            self.check_not_renamed()?;
            return Ok(None);
        };
        let lock =
            Lock::parse(&text).map_err(|error| anyhow::anyhow!("the lock {} {error}", path.display()))?;
        self.check_owns(&lock)?;
        Ok(Some(lock))
    }

    pub(super) fn check_owns(&self, lock: &Lock) -> anyhow::Result<()> {
        let (name, path) = (&self.cluster.name, self.lock_path());
        if lock.cluster.name != *name {
            return refuse(
                format!(
                    "{} is the lock of the cluster {:?}, and a cluster cannot be renamed",
                    path.display(),
                    lock.cluster.name
                ),
                "restore the old name in the spec and of the files",
            );
        }
        if lock.spec != self.spec_name && self.folder.join(&lock.spec).exists() {
            return refuse(
                format!("the cluster {name:?} already belongs to the spec {}", lock.spec),
                "give this one another `cluster.name`, or remove the other spec",
            );
        }
        Ok(())
    }

    fn check_not_renamed(&self) -> anyhow::Result<()> {
        let paths = fs::read_dir(self.folder())?.flatten().map(|entry| entry.path());
        for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "lock")) {
            let lock =
                disk::read_text(&path, spec::MAX_BYTES as u64).ok().and_then(|text| Lock::parse(&text).ok());
            if let Some(lock) = lock.filter(|lock| lock.spec == self.spec_name) {
                return refuse(
                    format!(
                        "{} was rendered as the cluster {old:?}, and renaming it to {:?} would make new CAs",
                        self.spec_name,
                        self.cluster.name,
                        old = lock.cluster.name
                    ),
                    format!(
                        "restore the name; or, for a new cluster, use another spec file or move {old}.lock and {old}.secrets away",
                        old = lock.cluster.name
                    ),
                );
            }
        }
        Ok(())
    }
}

fn read_beside(spec: files::File<'_>, source: &str) -> std::io::Result<String> {
    disk::read_text(&Path::new(paths::folder(spec.path)).join(source), MAX_SOURCE_BYTES)
}
