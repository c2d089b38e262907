//! Whether the public files are what the spec requires, judged without any secret.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;

use super::output::OutputFolder;
use super::{Opened, Project};
use crate::base::quote::shell_word;
use crate::base::x509::{Pem, Pems};
use crate::base::{File, FileSet, Finding, Refusal, Task, prose};
use crate::cluster::keys::{Authority, EncryptionKey, Issued, Pair, Secret, SigningKey, Store};
use crate::cluster::lock::{self, Liveness, Lock, LockedCluster};
use crate::cluster::render::manifest::{self, FileRecord, Manifest};
use crate::cluster::render::{self, Inputs};
use crate::cluster::spec::rules::RENDERED_OUT_OF_DATE;
use crate::cluster::spec::{Cluster, Install};
use crate::cluster::{pki, plan, spec};
use crate::lint::{Fact, Overview};

pub enum Staleness {
    /// There is no lock, or no output folder.
    NotRendered,
    /// What is out of date, a line each; none if all is current.
    Differences(Vec<String>),
}

impl Project {
    pub fn staleness(&self, pems: &Pems) -> anyhow::Result<Staleness> {
        let _task = Task::new("Comparing the rendered files with the spec");
        let (cluster, folder) = (&self.cluster, OutputFolder::open(&self.out)?);
        let (Some(lock), Some(old)) = (self.read_lock()?, folder.manifest()) else {
            return Ok(Staleness::NotRendered);
        };
        let lock_path = self.lock_path().display().to_string();
        let locked =
            match LockedCluster::next(Some(&lock.cluster), cluster, &lock.cluster.id, &Liveness::Unstated) {
                Ok((locked, _)) => locked,
                Err(refusal) => {
                    return Ok(Staleness::Differences(vec![format!("{lock_path} ({})", refusal.message)]));
                }
            };
        let store = public_store(self, &lock, &folder, pems);
        let has_own_cas = cluster
            .pki
            .own
            .iter()
            .all(|(authority, own)| store.authority(*authority).all().any(|pair| own.is(pair)));
        let is_lock_current = locked == lock.cluster
            && lock.store.recipients == cluster.pki.recipients
            && lock.spec == self.spec_name;
        let mut differences: Vec<String> =
            (!is_lock_current || !has_own_cas).then_some(lock_path).into_iter().collect();

        let inputs = Inputs { cluster, locked: &locked, store: &store };
        let mut rendered = render::files(inputs)?;
        let first_steps = plan::install(cluster, &locked, &rendered);
        super::readme::add_to(&mut rendered, inputs, &first_steps, pems);
        let public = rendered.files.par_iter().filter(|(_, output)| !output.private);
        let differs =
            public.filter(|(path, output)| folder.read(path).is_none_or(|bytes| *bytes != *output.bytes));
        let mut paths: Vec<&str> = differs.map(|(path, _)| path.as_str()).collect();
        paths.extend(old.files.keys().filter(|path| !rendered.files.contains_key(*path)).map(String::as_str));

        // The manifest ties the files to the lock's key store, and lists the private ones.
        let record = |path: &str, output: &render::Output| match old.files.get(path) {
            Some(known) if output.private && known.private => known.clone(),
            _ => FileRecord::new(&output.bytes, output.private, ""),
        };
        if paths.is_empty() {
            let new = Manifest::new(&cluster.name, &lock.store.digest, &rendered, record);
            if !folder.has_manifest(&new.to_text()) {
                paths.push(manifest::PATH);
            } else if differences.is_empty()
                && super::revision::of((&lock, &new), (Some(&lock), Some(&old))) != lock.revision
            {
                differences.push(self.lock_path().display().to_string());
            }
        }
        differences.extend(paths.into_iter().map(|path| self.out.join(path).display().to_string()));
        Ok(Staleness::Differences(differences))
    }
}

/// The key store as far as the public files show it. What is missing or wrong stays empty, and so shows as a difference.
fn public_store(project: &Project, lock: &Lock, folder: &OutputFolder, pems: &Pems) -> Store {
    let cluster = &project.cluster;
    let text =
        |path: &str| folder.read(path).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
    let blocks = |path: &str| -> Vec<String> {
        let text = text(&format!("hosts/{}{path}", lock.cluster.first_control_plane));
        Pem::parse(text.as_bytes())
            .blocks
            .into_iter()
            .filter_map(|block| Some(format!("{}\n", text.get(block.span)?.trim_end())))
            .collect()
    };
    let names = |secret: Secret| lock.keys.get(secret.name()).cloned().unwrap_or_default();

    let mut store = Store::default();
    for authority in Authority::ALL {
        let pairs: Vec<Pair> = blocks(&format!("{}.crt", authority.stem()))
            .into_iter()
            .map(|cert| Pair { cert, key: String::new() })
            .collect();
        let find = |name: &String| {
            pairs.iter().find(|pair| lock::fingerprint(pair) == *name).cloned().unwrap_or_default()
        };
        *store.authority_mut(authority) = names(Secret::Authority(authority)).map(find);
    }
    let public_keys = blocks(render::SERVICE_ACCOUNT_KEYS);
    store.service_account = names(Secret::ServiceAccount).map(|name| {
        let public = public_keys.iter().find(|key| lock::digest(key) == *name).cloned().unwrap_or_default();
        SigningKey { public, private: String::new() }
    });
    store.encryption = names(Secret::Encryption).map(|name| EncryptionKey {
        provider: name.split(':').next().unwrap_or_default().to_owned(),
        ..EncryptionKey::default()
    });

    let signers: BTreeMap<_, _> =
        Authority::ALL.map(|authority| (authority, store.authority(authority).active.certificate())).into();
    let leaves =
        pki::requests(cluster, &lock.cluster.first_control_plane).into_par_iter().filter_map(|request| {
            let cert = text(&format!("{}.crt", request.id));
            let leaf = pems.parse(cert.as_bytes()).certificates().next().cloned()?;
            let is_right =
                request.is_met_by(&leaf) && leaf.is_signed_by(signers[&request.authority].as_ref()?);
            is_right.then(|| (request.id, Issued { cert, ..Issued::default() }))
        });
    store.leaves = leaves.collect();
    store
}

/// What lint learns from the specs in a tree.
#[derive(Default)]
pub struct Specs {
    pub count: usize,
    /// What the valid ones describe.
    pub clusters: Vec<Overview>,
    /// Whether each is valid, and its rendered files current.
    pub findings: Vec<Finding>,
    /// The secret files that they name.
    pub private_sources: Vec<PathBuf>,
}

pub fn check_specs(files: &FileSet, pems: &Pems) -> Specs {
    let mut specs = Specs::default();
    for file in files.iter().filter(|file| spec::looks_like_spec(*file)) {
        let Opened { project, findings, .. } = Project::parse(file, None);
        specs.count += 1;
        specs.findings.extend(findings);
        if let Some(project) = project {
            specs.clusters.push(overview(&project.cluster, file));
            specs.findings.extend(out_of_date(&project, file, pems));
            specs.private_sources.extend(project.private_sources());
        }
    }
    specs
}

fn overview(cluster: &Cluster, spec: File<'_>) -> Overview {
    let fact = |value: &dyn ToString| Fact::new(value.to_string(), Some(&spec.place(0..0)));
    let installer = if cluster.install == Install::Kubeadm { "kubeadm" } else { "systemd" };
    Overview {
        name: Some(cluster.name.clone()),
        installer: Some(fact(&installer)),
        kubernetes: Some(fact(&cluster.kubernetes.0)),
        endpoint: Some(fact(&cluster.endpoint)),
        pods: Some(cluster.network.pods.iter().map(|range| fact(range)).collect()),
        services: Some(cluster.network.services.iter().map(|range| fact(range)).collect()),
        hosts: cluster.hosts.iter().map(|host| fact(&host.name)).collect(),
        ..Overview::default()
    }
}

fn out_of_date(project: &Project, file: File<'_>, pems: &Pems) -> Option<Finding> {
    let (message, help) = match project.staleness(pems) {
        Ok(Staleness::Differences(paths)) if !paths.is_empty() => (
            format!("out of date for this spec: {}", prose::list(paths)),
            format!("run `clustergen render {}`", shell_word(file.path)),
        ),
        Ok(_) => return None,
        Err(error) => {
            let help = error.downcast_ref().map(|refusal: &Refusal| refusal.help.clone());
            (format!("{error:#}"), help.unwrap_or_else(|| "mend that, then run `clustergen render`".into()))
        }
    };
    let header =
        file.text().and_then(|text| text.find("[cluster]")).map_or(0..0, |at| at..at + "[cluster]".len());
    Some(RENDERED_OUT_OF_DATE.finding(message).at(&file.place(header), "").help(help))
}
