//! What the next render compares itself with, once the store's salt is lost.

use super::{Recovered, Sources, found};
use crate::cluster::keys::Authority;
use crate::cluster::render::manifest::{FileRecord, Manifest, ServiceRecord};
use crate::cluster::render::{Output, Rendered, host_file};

/// In place of a digest. It equals none, so the next render has a step for it.
const UNKNOWN: &str = "unknown";

impl Sources<'_> {
    /// The last render's manifest, as if it had been written with the recovered store's salt. A private file
    /// counts as what its host holds, so the next steps touch only what differs from that.
    pub fn resalted(&self, old: &Manifest, recovered: &Recovered, rendered: &Rendered) -> Manifest {
        let is_keyless_user = |path: &str| {
            let issued = path.strip_suffix(".conf").and_then(|id| recovered.store.leaves.get(id));
            recovered.store.is_lost(Authority::Cluster) && issued.is_some_and(|issued| issued.key.is_empty())
        };
        let mut new = old.clone();
        for (path, record) in new.files.iter_mut().filter(|(_, record)| record.private) {
            let held = self.on_its_host(path, &recovered.folders);
            if let Some(text) = held.or_else(|| found::text(self.rendered.get(path)?)) {
                *record = FileRecord::new(text.as_bytes(), true, &recovered.store.salt);
            } else if let Some(file) = rendered.files.get(path).filter(|_| is_keyless_user(path)) {
                // There is nothing to hand out.
                *record = FileRecord::new(&file.bytes, true, &recovered.store.salt);
            }
        }
        for (host, records) in &mut new.services {
            for installed in rendered.installed.get(host).into_iter().flatten() {
                let inputs = |files| ServiceRecord::new(host, installed, files).inputs;
                let record = records.iter_mut().find(|record| record.name == installed.service.name);
                // One that the spec has since given other files must restart anyway.
                if let Some(record) = record.filter(|record| record.inputs == inputs(&old.files)) {
                    record.inputs = inputs(&new.files);
                }
            }
        }
        new
    }

    /// For an output folder that is lost too: `rendered`, but for the files that a host holds otherwise.
    pub fn manifest_of_hosts(&self, recovered: &Recovered, rendered: &Rendered) -> Manifest {
        let held = |path: &str| self.on_its_host(path, &recovered.folders);
        let record = |path: &str, output: &Output| {
            if path.starts_with("cluster/") {
                return FileRecord { digest: UNKNOWN.into(), private: false };
            }
            let held = held(path);
            let bytes = held.as_ref().map_or(&*output.bytes, String::as_bytes);
            FileRecord::new(bytes, output.private, &recovered.store.salt)
        };
        let mut manifest = Manifest::new(&self.cluster.name, "", rendered, record);
        for (host, records) in &mut manifest.services {
            for (record, installed) in records.iter_mut().zip(&rendered.installed[host]) {
                let mut paths = installed.inert_files.iter().map(|path| host_file(host, path));
                if paths.any(|path| {
                    held(&path).is_some_and(|text| *text.as_bytes() != *rendered.files[&path].bytes)
                }) {
                    record.settings = UNKNOWN.into();
                    manifest.nodes.remove(host);
                }
            }
        }
        manifest
    }
}
