//! Changes that a running cluster cannot take.

use std::fmt::Display;

use super::LockedCluster;
use crate::base::{Refusal, refuse};
use crate::cluster::spec::{Cluster, Install, Network};
use crate::release::Version;

const UNDO: &str = "undo the change";

pub fn check(old: &LockedCluster, new: &LockedCluster, cluster: &Cluster) -> Result<(), Refusal> {
    check_fixed(old, new, cluster)?;
    check_distance("Kubernetes", old.kubernetes.0, new.kubernetes.0)?;
    check_distance("etcd", old.etcd.version.0, new.etcd.version.0)?;
    check_etcd(old, new)?;
    if let Some(((from, old_port), (to, port))) =
        old.floating.zip(new.floating).filter(|(old, new)| old != new)
    {
        return unless_new(
            format!(
                "the floating endpoint cannot change at once from {from} (for port {old_port}) to {to} (for port {port}): the nodes would lose the API"
            ),
            "first remove `[balancer]`, make one control plane's own address and port the endpoint, and roll that out",
        );
    }
    if old.floating.is_some() && new.floating.is_none() && old.endpoint == new.endpoint {
        return unless_new(
            format!("nothing would answer at {} once keepalived has stopped", new.endpoint),
            "give the other balancer an endpoint of its own, in the same change",
        );
    }
    if old.plugin != new.plugin && !cluster.has_proxy && !cluster.is_proxy_stated {
        return unless_new(
            format!("kube-proxy would be removed before {} is there to replace it", cluster.plugin),
            "set `proxy.enabled = true` until it runs, or `false` if it does already",
        );
    }
    Ok(())
}

/// What no number of rollouts can change.
pub fn check_fixed(old: &LockedCluster, new: &LockedCluster, cluster: &Cluster) -> Result<(), Refusal> {
    // kubeadm gave the DNS service the tenth address, whatever an earlier spec told pods to ask.
    let places_dns = cluster.has_dns && old.install == Install::Systemd;
    check_network(&old.network, &new.network, places_dns)?;
    if old.install != new.install {
        let change = format!("the installer cannot change from {} to {}", old.install, new.install);
        return unless_new(format!("{change}: both would start a control plane on the same ports"), UNDO);
    }
    Ok(())
}

impl LockedCluster {
    /// For the cluster as its hosts run it, which may be many renders behind.
    pub fn check_way_to(&self, new: &Self, cluster: &Cluster) -> Result<(), Refusal> {
        let help =
            "the hosts run this cluster, so undo the change, or apply the commits in between one by one";
        check(self, new, cluster).or_else(|refusal| refuse(refusal.message, help))
    }
}

fn unless_new(reason: String, help: &str) -> Result<(), Refusal> {
    refuse(reason, format!("{help}; or, if this cluster has never been started, pass --not-started"))
}

fn check_network(old: &Network, new: &Network, places_dns: bool) -> Result<(), Refusal> {
    let refuse_change = |what, from: &dyn Display, to: &dyn Display, why, help| {
        unless_new(format!("the {what} cannot change from {from} to {to}: {why}"), help)
    };
    // Adding a second family's range is how a cluster becomes dual stack.
    if !new.services.starts_with(&old.services) {
        let why = "every existing service keeps an address from the old one";
        return refuse_change("service range", &old.service_ranges(), &new.service_ranges(), why, UNDO);
    }
    if !old.pods.iter().all(|old| new.pods.iter().any(|new| new.contains(old))) {
        let (why, help) =
            ("every node keeps its slice of the old one", "use a range that contains the old one");
        return refuse_change("pod range", &old.pod_ranges(), &new.pod_ranges(), why, help);
    }
    if old.dns_domain != new.dns_domain {
        let why = "running pods search the old one, and their tokens name it as issuer";
        return refuse_change("DNS domain", &old.dns_domain, &new.dns_domain, why, UNDO);
    }
    let [from, to] = [old, new].map(Network::dns_service);
    if places_dns && from != to {
        let why = "a service keeps its address, and running pods ask the old one";
        return refuse_change("DNS service's address", &from, &to, why, UNDO);
    }
    Ok(())
}

/// Patch releases of one minor release share their formats, so those may go either way.
fn check_distance(program: &str, from: Version, to: Version) -> Result<(), Refusal> {
    if to.line() < from.line() {
        let why = "the older release may not read the stored data";
        return unless_new(format!("{program} cannot take a downgrade from {from} to {to}: {why}"), UNDO);
    }
    let following = from.next_line();
    if to.line() > following {
        return unless_new(
            format!("{program} cannot skip a minor release on its way from {from} to {to}"),
            &format!("upgrade to {following} and roll that out first"),
        );
    }
    Ok(())
}

fn check_etcd(old: &LockedCluster, new: &LockedCluster) -> Result<(), Refusal> {
    let (from, to) = (old.etcd.version, new.etcd.version);
    if !from.has_v3_api() && to.has_v3_api() {
        let why = "the apiservers would use the v3 store, which starts empty";
        return unless_new(format!("etcd cannot be upgraded from {from} to {to} in place: {why}"), UNDO);
    }
    if from.line() < to.line() && from.needs_patch_before_upgrade() {
        return unless_new(
            format!(
                "etcd {from} is too early a patch release to upgrade to {to}: later ones mend faults that break the upgrade"
            ),
            &format!("upgrade etcd to {} and roll that out first", from.newest_patch()),
        );
    }
    if let Some(reason) = new.kubernetes.cannot_use(to) {
        let message = format!("Kubernetes {} cannot use this cluster's etcd {to}: {reason}", new.kubernetes);
        return refuse(message, "set `etcd.version`, and upgrade etcd first, one minor release at a time");
    }
    // etcd goes first in a rollout, under the apiservers that run now.
    if let Some(reason) = old.kubernetes.cannot_use(to) {
        return unless_new(
            format!("the running Kubernetes {} cannot use etcd {to}: {reason}", old.kubernetes),
            "upgrade Kubernetes alone and roll that out first",
        );
    }
    Ok(())
}
