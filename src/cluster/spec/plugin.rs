//! `network.plugin`, and for the bridge each node's slice of the pod ranges.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::network::node_mask;
use super::tree::Value;
use super::{Cluster, Host};
use crate::cluster::named::named;

/// Each node has a route to every other.
const MOST_BRIDGED_NODES: usize = 1000;

named! {
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    pub enum Plugin {
        None = "none",
        Bridge = "bridge",
        Flannel = "flannel",
        Calico = "calico",
        Cilium = "cilium",
    }
}

impl Cluster {
    /// Under the bridge plugin: the node's part of each pod range.
    pub fn pod_slices(&self, host: &Host) -> Vec<IpNet> {
        self.network.pods.iter().filter_map(|range| self.slice(*range, host)).collect()
    }

    /// It follows from the host alone, so that no other host's coming or going moves it.
    fn slice(&self, range: IpNet, host: &Host) -> Option<IpNet> {
        let (mask, _) = node_mask(range, &self.settings);
        let count = 1_u128.checked_shl(mask.checked_sub(range.prefix_len())?.into())?;
        let number = host.pod_slice.map_or_else(|| bits(host.address), u128::from) % count;
        let start =
            bits(range.network()) + number.checked_shl(range.max_prefix_len().checked_sub(mask)?.into())?;
        let start = match range {
            IpNet::V4(_) => Ipv4Addr::from_bits(start.try_into().ok()?).into(),
            IpNet::V6(_) => Ipv6Addr::from_bits(start).into(),
        };
        IpNet::new(start, mask).ok()
    }
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(ip) => ip.to_bits().into(),
        IpAddr::V6(ip) => ip.to_bits(),
    }
}

/// `stated` is the plugin's name in the spec.
pub fn check(stated: &Value<'_>, cluster: &Cluster) -> Option<()> {
    let plugin = cluster.plugin;
    if matches!(plugin, Plugin::Bridge | Plugin::Flannel) && !cluster.has_proxy {
        let message = format!("no Service would work: {plugin} does not replace kube-proxy");
        return stated.reject(message, "remove `proxy.enabled = false`, or use cilium or calico");
    }
    if plugin != Plugin::Bridge {
        return Some(());
    }
    let other = "use flannel, calico or cilium";
    if let Some(pool) = cluster.autoscaled.first() {
        let message =
            format!("the bridge routes only to hosts that the spec names, and not to the pool {}", pool.name);
        return stated.reject(message, other);
    }
    if cluster.nodes().count() > MOST_BRIDGED_NODES {
        return stated.reject(format!("the bridge takes at most {MOST_BRIDGED_NODES} nodes"), other);
    }
    let mut owners = HashMap::new();
    for host in cluster.nodes() {
        let (name, slices) = (&host.name, cluster.pod_slices(host));
        if slices.len() < cluster.network.pods.len() {
            let help = "widen `network.pods`, or correct `node-cidr-mask-size` in `controller_manager.args`";
            return stated.reject("the pod range cannot be cut into slices for the nodes", help);
        }
        if host.node_addresses.len() < slices.len() {
            let message = format!("the bridge routes both families, and {name} has an address of only one");
            return stated.reject(message, format!("add one to `hosts.{name}.addresses`"));
        }
        for slice in slices {
            // A shared address has an error of its own.
            if let Some(Host { name: owner, .. }) =
                owners.insert(slice, host).filter(|it| it.address != host.address)
            {
                let help = format!(
                    "give the newer of them a slice by number: `pod_slice = 200` under `[hosts.{name}]`"
                );
                return stated.reject(format!("{owner} and {name} would both give their pods {slice}"), help);
            }
        }
    }
    Some(())
}
