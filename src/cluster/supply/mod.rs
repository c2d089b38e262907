//! What a cluster needs from outside: programs, images and packages.

mod stock;
mod upstream;

use std::collections::BTreeSet;

pub use stock::{ARCHITECTURES, IMAGES, INDEX, Stock, architecture};
pub use upstream::Upstream;

use crate::cluster::pki::Holder;
use crate::cluster::render::dns_image;
use crate::cluster::render::services::{
    self, CONTAINERD, CONTROL_PLANE, ETCD, KUBELET, PROXY, Package, Service,
};
use crate::cluster::spec::{Cluster, Host, Install, Role};
use crate::release::Etcd;

/// Where a host keeps what it has fetched, laid out like a source. /usr/local/bin has hard links into it.
pub const STORE: &str = "/usr/local/lib/clustergen";

/// One executable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Binary {
    pub version: String,
    pub name: &'static str,
    /// The one that cannot start without it.
    pub service: &'static str,
}

impl Binary {
    /// In a source, and in a host's store.
    pub fn path(&self) -> String {
        format!("{}/{}", self.version, self.name)
    }

    /// Only a restore and some upgrades need it, so a source may lack it.
    pub fn is_optional(&self) -> bool {
        self.name == "etcdutl"
    }

    /// Any version will do, so one that a host has from elsewhere stays.
    pub fn is_a_tool(&self) -> bool {
        self.name == "crictl"
    }
}

fn services<'a>(cluster: &'a Cluster, host: &'a Host) -> impl Iterator<Item = &'static Service> + 'a {
    services::ALL.iter().copied().filter(move |one| (one.runs_on)(&Holder { cluster, host, is_first: false }))
}

pub fn binaries(cluster: &Cluster, etcd: Etcd, host: &Host) -> Vec<Binary> {
    let mut binaries = Vec::new();
    for service in services(cluster, host) {
        let mut names = service.programs.to_vec();
        let mut version = cluster.kubernetes.to_string();
        if service == ETCD {
            version = etcd.to_string();
            names.extend(
                (etcd.restores_with_etcdutl() || etcd.needs_v2_check_before_upgrade()).then_some("etcdutl"),
            );
        } else if service == CONTAINERD {
            let Some(stated) = services::containerd_version(cluster) else { continue };
            (version, names) = (stated, vec!["containerd", "containerd-shim-runc-v2", "ctr"]);
        } else if service == KUBELET && cluster.install == Install::Kubeadm {
            names.push("kubeadm");
            // Newer releases of kubeadm do without it, but the steps restart static pods with it.
            names.extend(
                (host.has(Role::ControlPlane) || cluster.kubernetes.kubeadm_runs_crictl())
                    .then_some("crictl"),
            );
        } else if !service.is_unit(cluster.install) {
            continue;
        }
        binaries.extend(names.into_iter().map(|name| Binary {
            version: version.clone(),
            name,
            service: service.name,
        }));
    }
    binaries
}

/// Those of some of a host's services.
pub fn packages(cluster: &Cluster, host: &Host, is_meant: impl Fn(&Service) -> bool) -> BTreeSet<Package> {
    services(cluster, host).filter(|one| is_meant(one)).flat_map(|one| (one.packages)(cluster)).collect()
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
