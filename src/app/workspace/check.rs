//! Whether the public files are what the spec requires, judged without any secret.

use std::path::PathBuf;

use rayon::prelude::*;
use time::OffsetDateTime;

use super::draft::{Draft, Past};
use super::keyless::{has_own_cas, public_store};
use super::output::OutputFolder;
use super::{EarlierRender, Opened, Project};
use crate::base::quote::shell_word;
use crate::base::x509::Pems;
use crate::base::{File, FileSet, Finding, Refusal, Task, prose};
use crate::cluster::lock::{Liveness, LockedCluster};
use crate::cluster::pki::KeyMaker;
use crate::cluster::render::{self, Inputs, manifest};
use crate::cluster::spec::rules::RENDERED_OUT_OF_DATE;
use crate::cluster::spec::{self, Cluster, Install};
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
        let last = EarlierRender::on_disk(self, &folder, self.read_lock()?);
        let (Some(lock), Some(old)) = (&last.lock, &last.manifest) else {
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
        let store =
            public_store(KeyMaker { cluster, now: OffsetDateTime::now_utc(), pems }, lock, &locked, &last);
        let inputs = Inputs { cluster, locked: &locked, store: &store };
        let past = Past { lock: Some(lock), manifest: Some(old), is_keyless: true };
        let draft = Draft::new(self, (inputs, lock.store.clone()), render::files(inputs)?, &past, pems);

        let files = &draft.rendered.files;
        let public = files.par_iter().filter(|(_, output)| !output.private);
        let differs =
            public.filter(|(path, output)| last.read(path).is_none_or(|bytes| *bytes != *output.bytes));
        let mut paths: Vec<&str> = differs.map(|(path, _)| path.as_str()).collect();
        paths.extend(old.files.keys().filter(|path| !files.contains_key(*path)).map(String::as_str));
        // The manifest ties the files to the lock's key store, and lists the private ones.
        if paths.is_empty() && !folder.has_manifest(&draft.manifest_text) {
            paths.push(manifest::PATH);
        }
        let is_lock_current = locked == lock.cluster
            && lock.store.recipients == cluster.pki.recipients
            && lock.spec == self.spec_name
            && has_own_cas(cluster, &store)
            // The rest of it follows from the files.
            && (draft.lock == *lock || !paths.is_empty());
        let paths = paths.into_iter().map(|path| self.out.join(path).display().to_string());
        Ok(Staleness::Differences((!is_lock_current).then_some(lock_path).into_iter().chain(paths).collect()))
    }

    /// Whether a render since `earlier` has taken in all that the user could say of the cluster's state.
    pub fn is_rendered_since(&self, earlier: &EarlierRender) -> anyhow::Result<bool> {
        Ok(self.read_lock()?.filter(|lock| earlier.lock.as_ref() != Some(lock)).is_some_and(|lock| {
            LockedCluster::next(Some(&lock.cluster), &self.cluster, &lock.cluster.id, &Liveness::Unstated)
                .is_ok()
        }))
    }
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
