//! The folder's records, after a rebuilt key store has brought another salt.

use super::OutputFolder;
use crate::cluster::render::manifest::{FileRecord, Manifest};

impl OutputFolder {
    /// The private files that lie here count as ours from now on: the old salt, which could tell, is lost.
    pub fn replace_records(&self, manifest: &Manifest, salt: &str) -> anyhow::Result<()> {
        let mut here = Manifest { files: manifest.files.clone(), ..Manifest::default() };
        for path in self.private_files().all {
            if let Some(bytes) = self.read(path) {
                here.files.insert(path.to_owned(), FileRecord::new(&bytes, true, salt));
            }
        }
        self.begin(None)?;
        self.forget_report()?;
        self.apply(&super::Work::default(), &here, &manifest.to_text())
    }
}
