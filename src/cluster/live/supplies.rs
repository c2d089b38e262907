//! What a host has of packages, programs and images, against what the spec has it get.

use std::collections::BTreeSet;

use super::{Found, Survey, Wanted};
use crate::base::prose;
use crate::base::quote::shell_word;
use crate::cluster::plan::{Health, Lack, takes_images};
use crate::cluster::render::services::{Binary, CONTAINERD, KUBELET, Package};
use crate::cluster::spec::{Host, ProgramSource};
use crate::cluster::supply::{self, IMAGES, INDEX, STORE, Stock};

#[derive(Clone, Debug, Default)]
pub struct Supplies {
    /// By their names in Debian.
    packages: BTreeSet<String>,
    /// The paths in its store, and those of them that /usr/local/bin has.
    stored: BTreeSet<String>,
    placed: BTreeSet<String>,
    /// What a mirror offers this host, or why it does not. None where it was not asked.
    mirror: Option<Result<Stock, String>>,
}

pub(super) fn script(wanted: Wanted<'_>, host: &Host) -> Vec<String> {
    let cluster = wanted.cluster;
    let packages = supply::all_packages(cluster, host);
    let mut lines =
        Vec::from_iter(packages.iter().map(|one| format!("{} && part package {}", one.test(), one.debian)));
    lines.extend(cluster.programs.is_some().then(|| {
        format!(
            "part store; (cd {STORE} && for file in */*; do echo \"$file\"; \
             [ \"$file\" -ef \"/usr/local/bin/${{file#*/}}\" ] && echo \"placed $file\"; done)"
        )
    }));
    if let Some(ProgramSource::Mirror(url)) = &cluster.programs {
        let get = format!(
            "curl -fsSLg -m 10 --max-filesize 4000000 {} 2>&1",
            shell_word(&format!("{url}/{INDEX}"))
        );
        lines.push(format!(
            "command -v curl >/dev/null && {{ index=$({get}) && part mirror || part mirror failed; echo \"$index\" | grep -v '^@@'; }}"
        ));
    }
    lines
}

impl Supplies {
    pub(super) fn read(&mut self, kind: &str, name: &str, body: &str) {
        match kind {
            "package" => _ = self.packages.insert(name.to_owned()),
            "mirror" if name.is_empty() => self.mirror = Some(Ok(Stock::from_index(body))),
            "mirror" => self.mirror = Some(Err(body.trim().to_owned())),
            _ => {
                self.stored = body.lines().map(str::to_owned).collect();
                self.placed =
                    body.lines().filter_map(|line| line.strip_prefix("placed ")).map(str::to_owned).collect();
            }
        }
    }

    pub(super) fn has_package(&self, package: &Package) -> bool {
        self.packages.contains(package.debian)
    }

    /// By its path in the store.
    pub fn has(&self, path: &str) -> bool {
        self.stored.contains(path)
    }

    /// Whether containerd has been given the archive with this digest.
    pub fn has_imported(&self, digest: &str) -> bool {
        self.has(&format!("{IMAGES}/{digest}"))
    }
}

/// What the host is yet to get, and what keeps it from that.
pub(super) fn lack(
    wanted: Wanted<'_>,
    found: &Found,
    host: &Host,
    survey: &Survey,
    needs_optional: bool,
) -> (Lack, Vec<String>) {
    let (cluster, has, arch) = (wanted.cluster, &survey.supplies, survey.machine.architecture());
    let mut lack = Lack::of(cluster, wanted.lock.cluster.etcd.version, host, |_| true);
    lack.is_node = [CONTAINERD, KUBELET].iter().all(|one| survey.unit_health(one.name) == Health::Healthy);
    lack.packages.retain(|package| !has.has_package(package));
    let Some(source) = &cluster.programs else { return (lack, Vec::new()) };
    let (offer, place) = match source {
        ProgramSource::Upstream => (None, String::new()),
        ProgramSource::Mirror(url) => (has.mirror.as_ref(), format!("{url}/{INDEX}")),
        ProgramSource::Folder(folder) => (found.folder.as_ref(), format!("the folder {folder}")),
    };
    let stock = offer.and_then(|offer| offer.as_ref().ok());
    let cannot_get = |binary: &Binary| {
        !has.has(&binary.path())
            && offer.is_some()
            && stock.is_none_or(|stock| stock.path_of(binary, arch).is_none())
    };
    lack.binaries.retain(|binary| {
        let has_another = binary.may_be_any_version() && survey.programs.contains_key(binary.name);
        !has.placed.contains(&binary.path())
            && !has_another
            && !(binary.is_optional()
                && cannot_get(binary)
                && (!needs_optional || survey.programs.contains_key(binary.name)))
    });
    lack.needs_images = takes_images(source, host)
        && stock.map_or(!lack.binaries.is_empty(), |stock| {
            stock.images(arch).any(|(_, digest)| !has.has_imported(digest))
        });

    lack.must_pull_images =
        takes_images(source, host) && stock.is_some_and(|stock| stock.images(arch).next().is_none());

    let is_fetching = lack.needs_images || lack.binaries.iter().any(|binary| !has.has(&binary.path()));
    let means = supply::packages_to_fetch(cluster);
    let of_services = supply::packages(cluster, host, |_| true);
    lack.packages.retain(|package| is_fetching || of_services.contains(package));
    let by_hand = means.iter().filter(|one| is_fetching && !cluster.prepares_hosts && !has.has_package(one));
    let mut problems = Vec::from_iter(by_hand.map(|package| format!("install {}", package.debian)));

    let missing = Vec::from_iter(lack.binaries.iter().filter(|binary| cannot_get(binary)).map(Binary::path));
    let problem = match offer {
        _ if missing.is_empty() => None,
        Some(Err(reason)) => Some(format!("cannot read {place}: {reason}")),
        _ => {
            let mut programs = stock.iter().flat_map(|stock| stock.0.keys());
            let etcd = programs.rfind(|path| path.ends_with("/etcd")).and_then(|path| path.split('/').next());
            let other = etcd.filter(|_| missing.iter().any(|path| path.ends_with("/etcd"))).map(|version| {
                format!(". For its etcd, set `etcd.version = \"{version}\"`; before a first start, render that with --not-started")
            });
            let missing = prose::list(missing);
            Some(format!(
                "{place} lacks {missing}; `clustergen downloads` says where to get each{}",
                other.unwrap_or_default()
            ))
        }
    };
    problems.extend(problem);
    (lack, problems)
}
