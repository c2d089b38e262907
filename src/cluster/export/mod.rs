//! A render in the forms that delivery tools take, with the owners and modes that git does not keep.

mod ansible;
mod archive;
mod cloud_init;
mod playbook;
mod pool;

use std::collections::BTreeMap;

pub use ansible::ansible;
pub use archive::archive;
pub use cloud_init::{SIZE_LIMITS, cloud_init};
pub use pool::{PoolExport, pool_cloud_init};

use crate::cluster::plan::Step;
use crate::cluster::render::manifest::Manifest;
use crate::cluster::render::{Inputs, Output, Rendered, host_file};
use crate::cluster::spec::Host;

/// A render whose keys are in the key store.
#[derive(Clone, Copy)]
pub struct Saved<'a> {
    pub inputs: Inputs<'a>,
    pub rendered: &'a Rendered,
    pub manifest: &'a Manifest,
}

/// More than any host's archive or user-data: a spec and the files that it names take 32 MiB at most.
pub const MAX_BYTES: u64 = 128 << 20;

/// Whether `bytes` begin like an archive or user-data of ours.
pub fn looks_exported(bytes: &[u8]) -> bool {
    archive::is_ours(bytes) || bytes.starts_with(cloud_init::HEADER.as_bytes())
}

/// By file name.
pub type Exported = BTreeMap<String, Output>;

/// Each host's part in a list of steps, in order.
pub type StepsByHost<'a> = BTreeMap<&'a str, Vec<&'a Step>>;

pub fn steps_by_host(steps: &[Step]) -> StepsByHost<'_> {
    let mut by_host = StepsByHost::new();
    for step in steps {
        step.hosts.iter().for_each(|host| by_host.entry(host).or_default().push(step));
    }
    by_host
}

impl<'a> Saved<'a> {
    /// Each file of a host, by its path there.
    fn files_on(self, host: &'a Host) -> impl Iterator<Item = (&'a str, &'a Output)> {
        let paths = self.manifest.files_on(&host.name).map(|(path, _)| path);
        paths.filter_map(move |path| Some((path, self.rendered.files.get(&host_file(&host.name, path))?)))
    }
}
