//! What a cluster needs from outside: programs, images and packages.

mod stock;

use std::collections::BTreeSet;

pub use stock::{ARCHITECTURES, IMAGES, INDEX, Stock, architecture};

use crate::cluster::pki::Holder;
use crate::cluster::render::dns_image;
use crate::cluster::render::services::{self, Binary, CONTROL_PLANE, PROXY, Package, Service};
use crate::cluster::spec::{Cluster, Host, ProgramSource};
use crate::release::Etcd;

/// Where a host keeps what it has fetched, laid out like a source. /usr/local/bin has hard links into it.
pub const STORE: &str = "/usr/local/lib/clustergen";

fn services<'a>(on: &'a Holder<'_>) -> impl Iterator<Item = &'static Service> + 'a {
    services::ALL.iter().copied().filter(move |one| (one.runs_on)(on))
}

pub fn binaries(cluster: &Cluster, etcd: Etcd, host: &Host) -> Vec<Binary> {
    let on = &Holder { cluster, host, is_first: false };
    services(on).flat_map(|one| (one.binaries)(one, on, etcd)).collect()
}

/// Those of some of a host's services.
pub fn packages(cluster: &Cluster, host: &Host, is_meant: impl Fn(&Service) -> bool) -> BTreeSet<Package> {
    let on = &Holder { cluster, host, is_first: false };
    services(on).filter(|one| is_meant(one)).flat_map(|one| (one.packages)(cluster)).collect()
}

/// What a host needs to fetch its programs.
pub fn packages_to_fetch(cluster: &Cluster) -> &'static [Package] {
    match &cluster.programs {
        Some(ProgramSource::Upstream) => &[Package::CA_CERTIFICATES, Package::CURL, Package::TAR],
        Some(ProgramSource::Mirror(url)) if url.starts_with("https:") => {
            &[Package::CA_CERTIFICATES, Package::CURL]
        }
        Some(ProgramSource::Mirror(_)) => &[Package::CURL],
        Some(ProgramSource::Folder(_)) | None => &[],
    }
}

pub fn all_packages(cluster: &Cluster, host: &Host) -> BTreeSet<Package> {
    packages(cluster, host, |_| true).into_iter().chain(packages_to_fetch(cluster).iter().copied()).collect()
}

/// A network plugin's own are its chart's business.
pub fn images(cluster: &Cluster) -> Vec<String> {
    let (release, registry) = (cluster.kubernetes, &cluster.registry);
    let pods = CONTROL_PLANE.into_iter().chain(cluster.has_proxy.then_some(PROXY));
    let pods = pods.filter(|pod| !pod.is_unit(cluster.install));
    let mut images =
        Vec::from_iter(pods.map(|pod| registry.image(release, pod.name, &format!("v{release}"))));
    images.extend(cluster.has_dns.then(|| dns_image(cluster)));
    let stated = cluster.containerd.iter().flat_map(|one| one.config.get("plugins")?.as_object()).flatten();
    let pause = stated
        .filter_map(|(_, plugin)| plugin.get("sandbox_image").or(plugin.pointer("/pinned_images/sandbox")));
    images.push(
        pause.filter_map(|name| name.as_str()).next().map_or_else(|| registry.pause(release), str::to_owned),
    );
    images
}
