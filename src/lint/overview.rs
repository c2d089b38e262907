//! What lint understood of each cluster.

use std::collections::HashSet;

use crate::base::Place;
use crate::base::paths::file_name;
use crate::lint::model::{Cluster, Host, Origin, Ranges, Running, Written};
use crate::release::Program;

/// None stands for what is unknown.
#[derive(Clone, Debug, Default)]
pub struct Overview {
    /// What its files call it.
    pub name: Option<String>,
    /// Where its files lie. Ends in `/` unless empty.
    pub folder: String,
    pub installer: Option<Fact>,
    pub kubernetes: Option<Fact>,
    pub endpoint: Option<Fact>,
    pub pods: Option<Vec<Fact>>,
    pub services: Option<Vec<Fact>>,
    /// The machines that are known by name.
    pub hosts: Vec<Fact>,
    /// The scripts, groups and templates that set up any number of further machines.
    pub roles: Vec<Fact>,
    /// What is seen to run, where no apiserver is.
    pub fragment: Option<Vec<Program>>,
}

#[derive(Clone, Debug)]
pub struct Fact {
    pub text: String,
    /// None for what an option gives.
    pub place: Option<Place>,
}

impl Fact {
    pub fn new(value: impl ToString, place: Option<&Place>) -> Self {
        Self { text: value.to_string(), place: place.cloned() }
    }

    fn of(written: &Written<impl ToString>) -> Self {
        Self::new(written.value.to_string(), Some(&written.place))
    }
}

impl Overview {
    /// None if nothing runs in it.
    pub fn of(cluster: &Cluster) -> Option<Self> {
        let apiserver = cluster.running(Program::Apiserver).next();
        let leader = apiserver.or_else(|| cluster.processes().next())?;
        let facts = |ranges: Ranges| ranges.iter().map(Fact::of).collect();
        let (hosts, roles): (Vec<&Host>, Vec<&Host>) =
            cluster.hosts.iter().filter(|host| !host.processes.is_empty()).partition(|host| host.is_machine);
        let runs = |program: &Program| cluster.running(*program).next().is_some();
        Some(Self {
            name: Some(cluster.name.clone()).filter(|name| !name.is_empty()),
            folder: cluster.folder.clone(),
            installer: installer(leader),
            kubernetes: version(cluster),
            endpoint: endpoint(cluster),
            pods: cluster.pod_ranges().or_else(|| pods_by_proxy(cluster)).map(facts),
            services: cluster.service_ranges().map(facts),
            hosts: names(&hosts),
            roles: names(&roles),
            fragment: apiserver.is_none().then(|| Program::ALL.into_iter().filter(runs).collect()),
        })
    }

    /// Its name, or else its folder's.
    pub fn title(&self) -> Option<&str> {
        let folder = file_name(self.folder.trim_end_matches('/'));
        self.name.as_deref().or(Some(folder).filter(|name| !matches!(*name, "" | "." | "..")))
    }

    /// Each fact, with what it is about.
    pub fn facts(&self) -> impl Iterator<Item = (&'static str, &Fact)> {
        let topics = [
            ("installer", self.installer.as_slice()),
            ("kubernetes", self.kubernetes.as_slice()),
            ("endpoint", self.endpoint.as_slice()),
            ("pods", self.pods.as_deref().unwrap_or_default()),
            ("services", self.services.as_deref().unwrap_or_default()),
            ("host", &self.hosts),
            ("role", &self.roles),
        ];
        topics.into_iter().flat_map(|(topic, facts)| facts.iter().map(move |fact| (topic, fact)))
    }

    pub fn places_mut(&mut self) -> impl Iterator<Item = &mut Option<Place>> {
        let single = [&mut self.installer, &mut self.kubernetes, &mut self.endpoint].into_iter().flatten();
        let ranges = [&mut self.pods, &mut self.services].into_iter().flatten().flatten();
        single.chain(ranges).chain(&mut self.hosts).chain(&mut self.roles).map(|fact| &mut fact.place)
    }
}

fn installer(leader: Running<'_>) -> Option<Fact> {
    if let Some(installation) = leader.host.installation.as_ref().filter(|_| leader.origin != Origin::Unit) {
        return Some(Fact::new(installation.installer, Some(&installation.place)));
    }
    let name = match leader.origin {
        Origin::Unit => "systemd",
        _ if leader.host.kubeadm.is_some() => "kubeadm",
        Origin::Pod => "static-pods",
        _ => return None,
    };
    Some(Fact::new(name, Some(&leader.place)))
}

/// That of the oldest apiserver, or else of the oldest kubelet.
fn version(cluster: &Cluster) -> Option<Fact> {
    let oldest = |program| {
        let known = cluster.running(program).filter_map(|running| Some((running.version?, running)));
        known.min_by_key(|(version, _)| *version)
    };
    let (version, running) = oldest(Program::Apiserver).or_else(|| oldest(Program::Kubelet))?;
    Some(Fact::new(version, running.version_place.as_ref()))
}

fn endpoint(cluster: &Cluster) -> Option<Fact> {
    let url = cluster.endpoint.clone().or_else(|| cluster.dialled_endpoint())?;
    Some(Fact::new(url.value.authority(), Some(&url.place)))
}

fn names(hosts: &[&Host]) -> Vec<Fact> {
    let mut seen = HashSet::new();
    let named = hosts.iter().filter(|host| !host.name.is_empty() && seen.insert(&host.name));
    let fact = |host: &&Host| {
        let stated = host.declared.as_ref().or(host.hostname.as_ref().map(|name| &name.place));
        Fact::new(&host.name, stated.or(host.processes.first().map(|process| &process.place)))
    };
    named.map(fact).collect()
}

/// Where the pod network hands out the nodes' slices itself.
fn pods_by_proxy(cluster: &Cluster) -> Option<Ranges> {
    cluster.running(Program::Proxy).find_map(|proxy| proxy.ranges("cluster-cidr").value())
}
