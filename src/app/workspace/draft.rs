//! Rendered files with all that describes them: the README, the manifest and the lock. With keys or without.

use super::Project;
use crate::base::x509::Pems;
use crate::cluster::lock::{Lock, PrivateRecord, StoreRecord};
use crate::cluster::plan::{self, Step};
use crate::cluster::render::manifest::{FileRecord, Manifest};
use crate::cluster::render::{Inputs, Output, Rendered};

pub struct Draft {
    pub lock: Lock,
    pub rendered: Rendered,
    pub manifest: Manifest,
    pub manifest_text: String,
    pub first_steps: Vec<Step>,
}

/// What a draft goes on from.
pub struct Past<'a> {
    pub lock: Option<&'a Lock>,
    pub manifest: Option<&'a Manifest>,
    /// The store has only its public half, so the private files keep the records that they have.
    pub is_keyless: bool,
}

impl Draft {
    pub fn new(
        project: &Project,
        (inputs, store): (Inputs<'_>, StoreRecord),
        mut rendered: Rendered,
        past: &Past<'_>,
        pems: &Pems,
    ) -> Self {
        let first_steps = plan::install(inputs.cluster, inputs.locked, &rendered);
        super::readme::add_to(&mut rendered, inputs, &first_steps, pems);
        let kept = past.manifest.filter(|_| past.is_keyless);
        let record = |path: &str, output: &Output| match kept.and_then(|old| old.files.get(path)) {
            Some(known) if output.private && known.private => known.clone(),
            _ => FileRecord::new(&output.bytes, output.private, &inputs.store.salt),
        };
        let manifest = Manifest::new(&inputs.cluster.name, &store.digest, &rendered, record);
        let mut lock = Lock::new(&project.spec_name, inputs.locked.clone(), inputs.store, store);
        if !past.keeps_its_form(&lock, &manifest) {
            let last = past.lock.map(|old| old.revision.clone()).unwrap_or_default();
            lock.revision = last.next(manifest.delivery_digest());
            lock.private = PrivateRecord::new(inputs.cluster, inputs.store);
        }
        Self { lock, rendered, manifest_text: manifest.to_text(), manifest, first_steps }
    }
}

impl Past<'_> {
    /// A lock from before there were revisions gains nothing until the hosts get something else.
    fn keeps_its_form(&self, lock: &Lock, manifest: &Manifest) -> bool {
        let Some(old) = self.lock.filter(|old| old.revision.is_unset()) else { return false };
        match self.manifest.filter(|old| !old.is_cut_short()) {
            Some(old) => old.delivers_the_same_as(manifest),
            // What `import` leaves has never been rendered.
            None => {
                old.cluster.pending_swap.is_none() && old.cluster == lock.cluster && old.store == lock.store
            }
        }
    }
}
