//! Tells the files that clustergen wrote, and the key of the spec that is to be changed in their place.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

use crate::app::workspace::output::OutputFolder;
use crate::app::workspace::{Project, exports};
use crate::base::files::NOTICE;
use crate::base::{File, FileSet, Finding, Location, Place};
use crate::cluster::render::manifest::{self, Manifest};
use crate::cluster::{origin, spec};

#[derive(Default)]
pub struct Rendered {
    manifests: HashMap<PathBuf, Option<Manifest>>,
}

impl Rendered {
    /// Whether it is a file of a render or an export, or a copy that says so.
    pub fn includes(&mut self, file: File<'_>) -> bool {
        let is_exported =
            |real: PathBuf| real.ancestors().any(|folder| folder.join(exports::RECORD).exists());
        file.text().is_some_and(|text| text.trim_start_matches('\u{feff}').starts_with(NOTICE.trim_end()))
            || self.folder_of(file.path).is_some()
            || fs::canonicalize(&**file.path).is_ok_and(is_exported)
    }

    /// The output folder whose manifest lists a file, and the file's path there.
    fn folder_of(&mut self, path: &str) -> Option<(PathBuf, String)> {
        let real = fs::canonicalize(path).ok()?;
        let root = real.ancestors().find(|folder| folder.join(manifest::PATH).exists())?;
        let inner = real.strip_prefix(root).ok()?.to_str()?;
        let manifest = self
            .manifests
            .entry(root.to_owned())
            .or_insert_with(|| OutputFolder::open(root).ok()?.manifest());
        manifest.as_ref()?.files.contains_key(inner).then(|| (root.to_owned(), inner.to_owned()))
    }

    /// Like "`apiserver.args.v` at spec.toml:12". None if the spec is neither among `files` nor beside `rendered/`.
    pub fn spec_key(&mut self, finding: &Finding, place: &Place, files: &FileSet) -> Option<String> {
        let (root, inner) = self.folder_of(&place.path)?;
        let name = &self.manifests.get(&root)?.as_ref()?.cluster;
        let in_tree =
            files.iter().filter(|file| spec::looks_like_spec(*file)).map(|file| PathBuf::from(&**file.path));
        let beside = root
            .ancestors()
            .nth(2)
            .and_then(|folder| fs::read_dir(folder).ok())
            .into_iter()
            .flatten()
            .flatten();
        let beside =
            beside.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|end| end == "toml"));
        let mut projects = in_tree.chain(beside).filter_map(|path| Project::open(&path, None).ok()?.project);
        let cluster = projects.find(|project| project.cluster.name == *name)?.cluster;

        let rendered = Place { path: format!("out/{inner}").into(), span: place.span.clone() };
        let file = FileSet::from_iter([(rendered.path.clone(), files.get(&place.path)?.bytes)]);
        let finding = Finding {
            locations: vec![Location { place: rendered, label: String::new() }],
            ..finding.clone()
        };
        let traced = origin::trace(&[finding], &file, &cluster, "out");
        let Place { path, span } = &traced.findings.first()?.locations.first()?.place;
        let text = traced.files.get(path)?.text()?;
        let key = key_at(DeTable::parse(text).ok()?.get_ref(), span)?;
        let (path, here) = (Path::new(&**path), fs::canonicalize(".").unwrap_or_default());
        let line = text.get(..span.start)?.matches('\n').count() + 1;
        Some(format!("`{key}` at {}:{line}", path.strip_prefix(here).unwrap_or(path).display()))
    }
}

/// The dotted key that is written at `span`, or whose list has an item there.
fn key_at(table: &DeTable<'_>, span: &Range<usize>) -> Option<String> {
    table.iter().find_map(|(key, value)| {
        let name = key.get_ref();
        match value.get_ref() {
            _ if key.span() == *span => Some(name.to_string()),
            DeValue::Table(inner) => Some(format!("{name}.{}", key_at(inner, span)?)),
            _ => value.span().contains(&span.start).then(|| name.to_string()),
        }
    })
}
