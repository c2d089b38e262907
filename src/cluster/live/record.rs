//! What `apply` keeps on the hosts, because no file or process shows it. A host without a record is judged by those alone.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Wanted;
use crate::cluster::keys::Keyset;
use crate::cluster::lock::Revision;
use crate::cluster::plan::Need;
use crate::cluster::render::kubeadm::files_made_for;
use crate::cluster::render::manifest::Object;
use crate::cluster::render::registration::Marks;
use crate::cluster::spec::{Install, Network, Plugin};

/// Only root reads it.
pub const FOLDER: &str = "/var/lib/clustergen/apply";
const FORMAT: u32 = 1;

/// A name from a host goes to ssh and into scripts, so it must be one that a spec could have.
pub fn is_host_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}

/// A record is one line of JSON.
pub trait Record: Serialize + DeserializeOwned {
    const FILE: &str;

    fn to_text(&self) -> String {
        serde_json::json!({ "format": FORMAT, "record": self }).to_string()
    }

    /// One that a power cut has damaged counts as none. The error is the format of a newer clustergen.
    fn parse(text: &str) -> Result<Option<Self>, u64> {
        let Ok(mut json) = serde_json::from_str::<serde_json::Value>(text) else { return Ok(None) };
        match json["format"].as_u64() {
            Some(format) if format > u64::from(FORMAT) => Err(format),
            _ => Ok(json.get_mut("record").and_then(|record| serde_json::from_value(record.take()).ok())),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostRecord {
    /// The key store's id.
    pub cluster: String,
    pub host: String,
    /// The digest of each file as it was delivered, by path.
    pub given: BTreeMap<String, String>,
    /// Likewise of those that kubeadm has written since.
    pub made: BTreeMap<String, String>,
    /// What each service last passed its check with.
    pub services: BTreeMap<String, Started>,
    /// Written before the host is touched, since a copied file no longer shows that its service needs a restart.
    pub owed: BTreeMap<String, Need>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Started {
    pub version: String,
    pub settings: String,
}

impl Record for HostRecord {
    const FILE: &str = "host.json";
}

impl HostRecord {
    pub fn note_delivery(&mut self, wanted: Wanted<'_>, path: &str) {
        self.made.remove(path);
        self.given.insert(path.to_owned(), wanted.digest(&self.host, path).unwrap_or_default());
    }

    /// `before` and `after` are the files' digests around a command of kubeadm.
    pub fn note_kubeadm(&mut self, before: &BTreeMap<String, String>, after: BTreeMap<String, String>) {
        let is_made = |(path, digest): &(String, String)| {
            !self.given.contains_key(path) || before.get(path) != Some(digest)
        };
        let made: Vec<_> = after.into_iter().filter(is_made).collect();
        self.made.extend(made);
    }

    pub fn note_finished(&mut self, wanted: Wanted<'_>, service: &str) {
        self.owed.remove(service);
        if let Some(installed) = wanted.services_on(&self.host).iter().find(|one| one.service.name == service)
        {
            let settings = wanted.manifest.running_settings(&self.host, installed.service).cloned();
            let started =
                Started { version: installed.version.clone(), settings: settings.unwrap_or_default() };
            self.services.insert(service.to_owned(), started);
        }
    }

    /// The services run again as they did, on files of which these were put back.
    pub fn note_undone<'a>(&mut self, services: &[&str], paths: impl Iterator<Item = &'a str>) {
        self.owed.retain(|service, _| !services.contains(&service.as_str()));
        for path in paths {
            self.given.get_mut(path).map(String::clear);
        }
    }

    /// As it is once the whole render has been rolled out.
    pub fn settled(&self, wanted: Wanted<'_>) -> Self {
        let Self { cluster, host, .. } = self;
        let mut settled = Self { cluster: cluster.clone(), host: host.clone(), ..Self::default() };
        wanted.files_on(host).for_each(|(path, _)| settled.note_delivery(wanted, path));
        wanted.services_on(host).iter().for_each(|one| settled.note_finished(wanted, one.service.name));
        let paths = wanted.paths_on(host);
        let made = self.made.iter().filter(|(path, _)| paths.contains(*path));
        Self { made: made.map(|(path, digest)| (path.clone(), digest.clone())).collect(), ..settled }
    }
}

impl Wanted<'_> {
    /// The rendered files of a host, and those that kubeadm makes of them.
    pub fn paths_on(self, host: &str) -> BTreeSet<String> {
        self.paths_of(host, |_| true)
    }

    /// Likewise, of some of its services.
    pub fn paths_of(self, host: &str, is_meant: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        for one in self.services_on(host).iter().filter(|one| is_meant(one.service.name)) {
            paths.extend(one.files.iter().cloned());
            if !one.service.is_unit(self.cluster.install) {
                paths.extend(files_made_for(one.service));
            }
        }
        paths
    }
}

/// Every control plane and etcd member has a copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterRecord {
    pub cluster: String,
    /// Goes up with each write.
    pub serial: u64,
    pub phase: Phase,
    /// The newest render that some host has taken.
    pub revision: Revision,
    /// Each host and object that may exist, so that a later run can remove it.
    pub hosts: BTreeMap<String, KnownHost>,
    pub objects: BTreeSet<Object>,
    /// As the last run that finished left them. The balancer's config goes by its digest.
    pub install: Option<Install>,
    pub network: Option<Network>,
    pub endpoint: Option<String>,
    pub plugin: Option<Plugin>,
    pub floating: Option<(SocketAddr, u16)>,
    pub balancer: Option<String>,
    /// While a run is unfinished: the keys from before it, since a stage has work to do after its last restart.
    pub keys_before: Option<BTreeMap<String, Keyset<String>>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// etcd has had no quorum yet, so its data is worth nothing.
    Founding,
    /// Some hosts still run on the files from before `import`.
    Swapping,
    /// Some members may hold a snapshot's data, and others their own.
    Restoring,
    #[default]
    Running,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KnownHost {
    pub address: Option<IpAddr>,
    pub services: BTreeSet<String>,
    pub marks: Marks,
}

impl Record for ClusterRecord {
    const FILE: &str = "cluster.json";
}

impl ClusterRecord {
    /// Adds all that the render would make.
    pub(super) fn widen(&mut self, wanted: Wanted<'_>) {
        self.cluster.clone_from(&wanted.lock.cluster.id);
        for host in &wanted.cluster.hosts {
            let (known, marks) = (self.hosts.entry(host.name.clone()).or_default(), Marks::of(host));
            known.address = Some(host.address);
            known
                .services
                .extend(wanted.services_on(&host.name).iter().map(|one| one.service.name.to_owned()));
            known.marks.labels.extend(marks.labels);
            known.marks.taints.extend(marks.taints);
        }
        self.objects.extend(wanted.manifest.objects.iter().cloned());
    }

    /// As it is once the whole render has been rolled out.
    pub fn settled(&self, wanted: Wanted<'_>) -> Self {
        let locked = &wanted.lock.cluster;
        let mut settled = Self {
            serial: self.serial,
            revision: wanted.lock.revision.clone(),
            install: Some(locked.install),
            network: Some(locked.network.clone()),
            endpoint: Some(locked.endpoint.clone()),
            plugin: locked.plugin,
            floating: locked.floating,
            balancer: Some(wanted.balancer_digest().unwrap_or_default()),
            ..Self::default()
        };
        settled.widen(wanted);
        settled
    }
}
