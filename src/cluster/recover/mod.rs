//! Rebuilds a lost key store from the hosts' files, as far as they hold the keys. It makes no key.

mod found;
mod losses;
mod manifest;
mod shared;

use std::collections::BTreeMap;

use found::Found;
pub use losses::losses;
use rayon::prelude::*;

use crate::base::{FileSet, Refusal};
use crate::cluster::keys::{Authority, Issued, Pair, Store};
use crate::cluster::lock::Lock;
use crate::cluster::pki::{self, Request};
use crate::cluster::render::host_file;
use crate::cluster::spec::{Cluster, OwnCa};

pub struct Sources<'a> {
    pub cluster: &'a Cluster,
    pub lock: &'a Lock,
    /// A folder for each host.
    pub hosts: &'a FileSet,
    /// What is left of the output folder, by paths in it.
    pub rendered: &'a FileSet,
}

pub struct Recovered {
    pub store: Store,
    /// Each host's folder among the sources, by the host's name.
    folders: BTreeMap<String, String>,
}

impl Sources<'_> {
    /// `start` is a blank store, or what an earlier recovery found.
    pub fn recover(&self, start: Store) -> Result<Recovered, Refusal> {
        let mut found = Found::default();
        for files in [self.hosts, self.rendered] {
            found.add(files);
        }
        start.shared_secrets().for_each(|key| found.add_key(key));
        for own in self.cluster.pki.own.values() {
            if let OwnCa::Whole(pair) = own {
                found.add_key(&pair.key);
            }
        }
        let mut store = start;
        store.id.clone_from(&self.lock.cluster.id);
        shared::restore(&mut store, self.cluster, self.lock, self.hosts, &found)?;

        let requests = pki::requests(self.cluster, &self.lock.cluster.first_control_plane);
        let folders = self.folders(&requests, &found);
        let leaves: Vec<_> = (requests.par_iter())
            .filter(|request| store.leaves.get(&request.id).is_none_or(|issued| issued.key.is_empty()))
            .filter_map(|request| Some((request.id.clone(), self.leaf(request, &store, &found, &folders)?)))
            .collect();
        store.leaves.extend(leaves);
        Ok(Recovered { store, folders })
    }

    /// `collect` names a folder as the machine calls itself, so a host's is the one that holds a key of it.
    fn folders(&self, requests: &[Request], found: &Found) -> BTreeMap<String, String> {
        let by_key = requests.par_iter().filter_map(|request| {
            let (host, _) = on_host(&request.id)?;
            let (_, path) = found.key_of(&self.rendered_certificate(request)?)?;
            self.hosts.get(path)?;
            Some((host.to_owned(), path[..path.rfind("etc/kubernetes/")?].to_owned()))
        });
        let by_name = self.cluster.hosts.iter().map(|host| {
            let folders = [format!("hosts/{}/", host.name), format!("{}/", host.name)];
            let folder = folders.into_iter().find(|folder| self.hosts.under(folder).next().is_some());
            Some((host.name.clone(), folder?))
        });
        by_name.flatten().chain(by_key.collect::<Vec<_>>()).collect()
    }

    fn rendered_certificate(&self, request: &Request) -> Option<String> {
        found::text(self.rendered.get(&format!("{}.crt", request.id))?)
    }

    /// A file of the output folder, as its host holds it.
    fn on_its_host(&self, path: &str, folders: &BTreeMap<String, String>) -> Option<String> {
        let (host, path) = on_host(path)?;
        found::text(self.hosts.get(&format!("{}{path}", folders.get(host)?))?)
    }

    /// The certificate that was rendered, or else the one that the host has.
    fn leaf(
        &self,
        request: &Request,
        store: &Store,
        found: &Found,
        folders: &BTreeMap<String, String>,
    ) -> Option<Issued> {
        let signed = |cert: &str| {
            let pair = found.pair(cert);
            let leaf = pair.certificate()?;
            let mut authorities = store.authority(request.authority).all().filter_map(Pair::certificate);
            let issuer = authorities.find(|authority| leaf.is_signed_by(authority))?.fingerprint.to_string();
            Some(Issued { issuer, cert: pair.cert, key: pair.key })
        };
        let has_key = |issued: &Issued| !issued.key.is_empty();
        let rendered = self.rendered_certificate(request).and_then(|cert| signed(&cert));
        if rendered.as_ref().is_some_and(has_key) {
            return rendered;
        }
        if on_host(&request.id).is_some() {
            return signed(&self.on_its_host(&format!("{}.crt", request.id), folders)?).filter(has_key);
        }
        // Where nothing can be issued, a person may take one that says the same, like kubeadm's admin.conf.
        let alike = found.public.iter().filter(|_| store.is_lost(Authority::Cluster)).filter(|cert| {
            let pair = Pair { cert: (*cert).clone(), key: String::new() };
            pair.certificate().is_some_and(|certificate| request.is_met_by(&certificate))
        });
        alike.filter_map(|cert| signed(cert)).find(has_key).or(rendered)
    }
}

/// The host and the path from its root, for a path in the output folder.
fn on_host(path: &str) -> Option<(&str, &str)> {
    path.strip_prefix(&host_file("", ""))?.split_once('/')
}
