//! Reads the files under the paths given to lint.

use std::path::PathBuf;

use anyhow::Context;

use crate::files::FileSet;

pub fn read(paths: &[PathBuf]) -> anyhow::Result<FileSet> {
    let mut files = FileSet::default();
    for root in paths {
        for entry in ignore::WalkBuilder::new(root)
            .standard_filters(false)
            .filter_entry(|e| e.file_name() != ".git")
            .build()
        {
            let entry = entry?;
            if entry.file_type().is_some_and(|kind| kind.is_file()) {
                let path = entry.path().strip_prefix(".").unwrap_or(entry.path());
                let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
                files.insert(path.to_string_lossy(), bytes);
            }
        }
    }
    Ok(files)
}
