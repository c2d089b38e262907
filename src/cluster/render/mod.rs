//! A cluster and its keys to files in memory: a pure function of the spec, the lock and the key store.

mod balancer;
mod charts;
pub mod kubeadm;
mod kubeconfig;
pub mod manifest;
mod objects;
pub mod pool;
pub mod registration;
pub mod services;
mod setup;
pub mod systemd;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use balancer::{CONFIG as BALANCER_CONFIG, PATH as BALANCER_PATH};
pub use charts::Chart;
pub use kubeconfig::is_kubeconfig_path;
use manifest::NodeRecord;
pub use objects::dns_image;
use rayon::prelude::*;
use serde_json::Value;
pub use services::{ENCRYPTION_PATH, SERVICE_ACCOUNT_KEY, SERVICE_ACCOUNT_KEYS};
use services::{Probe, Service, Start};
pub use setup::Setup;

use crate::base::{FileSet, Task};
use crate::cluster::keys::Store;
use crate::cluster::lock::LockedCluster;
use crate::cluster::pki::{Holder, Request};
use crate::cluster::spec::{Balancer, Cluster, Host};
use crate::cluster::templates;

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub cluster: &'a Cluster,
    pub locked: &'a LockedCluster,
    pub store: &'a Store,
}

impl<'a> Inputs<'a> {
    fn holder(self, host: &'a Host) -> Holder<'a> {
        Holder { cluster: self.cluster, host, is_first: host.name == self.locked.first_control_plane }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Output {
    pub bytes: Arc<[u8]>,
    /// Holds a key: readable by its owner alone, hidden from git, and never printed.
    pub private: bool,
}

impl Output {
    pub fn mode(&self) -> u32 {
        if self.private { 0o600 } else { 0o644 }
    }

    pub fn public(text: impl AsRef<str>) -> Self {
        Self { bytes: text.as_ref().as_bytes().into(), private: false }
    }

    /// A public file that takes `#` comments.
    pub fn with_notice(text: &str) -> Self {
        Self::public([templates::NOTICE, text].concat())
    }

    pub fn private(text: impl AsRef<str>) -> Self {
        Self { private: true, ..Self::public(text) }
    }
}

/// One service on one host, as far as steps need to know it.
pub struct Installed {
    pub service: &'static Service,
    pub version: String,
    /// Changes when its flags or config do, other than those that only its first start reads.
    pub settings: String,
    pub health: Probe,
    /// Every file that it or its installer reads, by path on the host.
    pub files: BTreeSet<String>,
    /// Those of the files whose change needs no restart, or shows in `settings`.
    pub inert_files: Vec<String>,
    /// Those of the inert files that carry its flags or config.
    pub settings_files: Vec<String>,
    /// See `Service::grace`.
    pub grace: Option<u32>,
    /// What kubeadm puts in a kubelet's `KUBELET_KUBEADM_ARGS`.
    pub kubeadm_args: Option<String>,
    /// Of a kubelet whose host has labels or taints.
    pub node: Option<NodeRecord>,
}

#[derive(Default)]
pub struct Rendered {
    /// By path in the output folder.
    pub files: BTreeMap<String, Output>,
    /// Those that some host runs, in start order.
    pub services: Vec<&'static Service>,
    /// By host, in start order.
    pub installed: BTreeMap<String, Vec<Installed>>,
    /// The API objects, by their file's path in the output folder.
    pub objects: BTreeMap<String, Vec<Value>>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "two different files would be written at {path} on {host}; choose another path under `files` in the spec"
)]
pub struct Collision {
    host: String,
    pub path: String,
}

/// Every file but the README and the manifest, which describe these.
pub fn files(inputs: Inputs<'_>) -> Result<Rendered, Collision> {
    files_with(inputs, services::ALL)
}

pub fn files_with(inputs: Inputs<'_>, services: &[&'static Service]) -> Result<Rendered, Collision> {
    let _task = Task::new("Rendering");
    let hosts = &inputs.cluster.hosts;
    let parts: Vec<_> =
        hosts.par_iter().map(|host| on_host(inputs, host, services)).collect::<Result<_, _>>()?;
    let is_run = |service: &&Service| hosts.iter().any(|host| (service.runs_on)(&inputs.holder(host)));
    let mut rendered =
        Rendered { services: services.iter().copied().filter(is_run).collect(), ..Rendered::default() };
    let mut files = Vec::new();
    for (host, (own_files, installed)) in hosts.iter().zip(parts) {
        files.extend(own_files);
        rendered.installed.insert(host.name.clone(), installed);
    }
    for (name, objects) in objects::files(inputs.cluster) {
        let path = format!("cluster/{name}");
        files.push((path.clone(), setup::yaml_documents(&objects)));
        rendered.objects.insert(path, objects);
    }
    for name in inputs.cluster.user_names() {
        let id = Request::user_id(name);
        let issued = inputs.store.leaves.get(&id).cloned().unwrap_or_default();
        files.push((format!("{id}.conf"), Output::private(kubeconfig::for_person(inputs, name, &issued))));
        // A public copy, so that a clone without secrets can still watch its expiry.
        files.push((format!("{id}.crt"), Output::public(issued.cert)));
    }
    if inputs.cluster.has_balancer() {
        files.push((BALANCER_PATH.into(), Output::public(balancer::haproxy(inputs.cluster))));
    }
    if matches!(inputs.cluster.balancer, Balancer::External) {
        files.push((balancer::BACKENDS_PATH.into(), Output::public(balancer::backends(inputs.cluster))));
    }
    files.extend(Chart::of(inputs.cluster).map(|chart| (chart.path(), setup::yaml_file(&chart.values))));
    rendered.files = files.into_iter().collect();
    rendered.add_git_files(inputs.cluster);
    Ok(rendered)
}

/// Where a host's file lies in the output folder.
pub fn host_file(host: &str, path: &str) -> String {
    format!("hosts/{host}{path}")
}

type HostPart = (Vec<(String, Output)>, Vec<Installed>);

fn on_host(inputs: Inputs<'_>, host: &Host, services: &[&'static Service]) -> Result<HostPart, Collision> {
    let services = services.iter().filter(|service| (service.runs_on)(&inputs.holder(host)));
    let mut setups: Vec<Setup<'_>> = services.map(|service| Setup::new(inputs, host, service)).collect();
    if inputs.cluster.kubernetes.has_kubeadm_config() {
        kubeadm::install(inputs, host, &mut setups);
    }
    for setup in setups.iter_mut().filter(|setup| setup.service.is_unit(inputs.cluster.install)) {
        setup.write_config();
        (setup.service.unit)(setup);
    }

    let clash = |path: &str| Collision { host: host.name.clone(), path: path.to_owned() };
    let mut on_disk: BTreeMap<&str, &Output> = BTreeMap::new();
    for setup in &setups {
        for (path, output) in &setup.files {
            if on_disk.insert(path, output).is_some_and(|earlier| earlier != output) {
                return Err(clash(path));
            }
        }
        let is_below_a_file =
            |path: &&&str| path.match_indices('/').any(|(at, _)| on_disk.contains_key(&path[..at]));
        if let Some(path) = on_disk.keys().find(is_below_a_file) {
            return Err(clash(path));
        }
    }
    let files = on_disk.into_iter().map(|(path, output)| (host_file(&host.name, path), output.clone()));
    let installed = setups.iter().map(Setup::installed).chain(kubeadm::proxy_addon(inputs, host));
    Ok((files.collect(), installed.collect()))
}

impl Rendered {
    /// Those of `services` that the host runs.
    pub fn on(&self, host: &Host, services: &[&Service]) -> Vec<&Installed> {
        self.installed.get(&host.name).map_or(Vec::new(), |all| among(all, services))
    }

    /// The files whose change a service takes up only by a restart. A unit or drop-in counts for the service that it
    /// belongs to, whichever the spec lists it under.
    pub fn read_by<'a>(
        &'a self,
        host: &str,
        one: &'a Installed,
    ) -> impl Iterator<Item = &'a String> + use<'a> {
        let own = one.files.iter().filter(|path| systemd::unit_of(path).is_none());
        let all = self.installed.get(host).into_iter().flatten().flat_map(|any| &any.files);
        let units = all.filter(|path| systemd::unit_of(path) == Some(one.service.name));
        own.chain(units).filter(|path| !one.inert_files.contains(path))
    }

    /// Each host that runs any of `services`, with those that it runs.
    pub fn by_host(&self, services: &[&Service]) -> impl Iterator<Item = (&str, Vec<&Installed>)> {
        let hosts = self.installed.iter().map(|(host, all)| (host.as_str(), among(all, services)));
        hosts.filter(|(_, units)| !units.is_empty())
    }

    /// The services that have this place in the order.
    pub fn starting(&self, start: Start) -> Vec<&'static Service> {
        self.services.iter().copied().filter(|service| service.start == start).collect()
    }

    /// The files as lint sees them, under `folder`.
    pub fn file_set(&self, folder: &str) -> FileSet {
        let in_folder = |path| Arc::<str>::from([folder, "/", path].concat());
        let files = self.files.par_iter().map(|(path, output)| (in_folder(path), output.bytes.clone()));
        files.collect::<Vec<_>>().into_iter().collect()
    }

    /// The `.gitignore` covers whatever the spec says, so that a file which is no longer rendered stays hidden.
    fn add_git_files(&mut self, cluster: &Cluster) {
        let extra_files = cluster.settings.values().flat_map(|settings| &settings.files);
        let mut private_paths = kubeconfig::private_paths(cluster);
        private_paths.extend(extra_files.filter(|(_, file)| file.private).map(|(path, _)| path.clone()));
        let values =
            serde_json::json!({ "private_paths": private_paths, "encryption_path": ENCRYPTION_PATH });
        self.files.insert(".gitignore".into(), Output::public(templates::render("gitignore", &values)));
        // A checkout that changed line ends would break units and PEM files on the hosts.
        self.files.insert(".gitattributes".into(), Output::with_notice("* -text\n"));
    }
}

fn among<'a>(installed: &'a [Installed], services: &[&Service]) -> Vec<&'a Installed> {
    installed.iter().filter(|one| services.contains(&one.service)).collect()
}
