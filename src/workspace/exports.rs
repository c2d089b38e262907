//! The folder that an export goes to. It hides itself from git, because most exports hold keys.

use std::fs;
use std::path::Path;

use anyhow::{Context, bail};

use super::disk::{self, PUBLIC_FILE};
use crate::export::Exported;

const GITIGNORE: &str = "# Written by `clustergen export`, which overwrites its own files here.\n*\n";

pub fn write_export(folder: &Path, files: &Exported) -> anyhow::Result<()> {
    let (marker, scratch) = (folder.join(".gitignore"), folder.join(".new"));
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    disk::remove(&scratch)?;
    if disk::read_if_present(&marker)?.as_deref() != Some(GITIGNORE) {
        if fs::read_dir(folder)?.next().is_some() {
            bail!(
                "{} holds files that clustergen did not export\nhelp: choose a new or empty folder with --to",
                folder.display()
            );
        }
        disk::replace(&marker, &scratch, GITIGNORE.as_bytes(), PUBLIC_FILE)?;
    }
    files
        .iter()
        .try_for_each(|(name, file)| disk::replace(&folder.join(name), &scratch, &file.bytes, file.mode()))
}
