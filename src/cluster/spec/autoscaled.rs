//! Pools of machines that the spec does not name, and the settings that would keep those from joining.

use super::labels::kubelet_may_set;
use super::tree::SpecReader;
use super::{CaKeys, Cluster, Host, KeyIndex, StatedKey};
use crate::release::Program;

/// They approve and sign what a kubelet asks for.
const CONTROLLERS: [[&str; 2]; 2] = [
    ["csrapproving", "certificatesigningrequest-approving-controller"],
    ["csrsigning", "certificatesigningrequest-signing-controller"],
];

#[derive(Debug)]
pub struct AutoscaledPool {
    pub name: String,
    /// Stands for each of its machines. Its address is the unspecified one of the primary family.
    pub machine: Host,
}

impl AutoscaledPool {
    /// A kubelet's flag and field by which it asks for its client certificate, and for its serving certificate.
    pub const ROTATION: [(&str, &str); 2] =
        [("rotate-certificates", "rotateCertificates"), ("rotate-server-certificates", "serverTLSBootstrap")];

    /// No host's name has an underscore.
    pub(super) fn machine_name(pool: &str) -> String {
        format!("pool_{pool}")
    }

    /// What the holder of one of its tokens belongs to.
    pub fn group(&self) -> String {
        format!("system:bootstrappers:clustergen:{}", self.name)
    }
}

pub fn check(reader: &SpecReader<'_>, cluster: &Cluster) {
    let Some(first) = cluster.autoscaled.first() else { return };
    let index = reader.source.key_index();
    let conflict = |pool: &AutoscaledPool, stated: Option<StatedKey<'_>>, message: String, help: &str| {
        let switch = index.at("pools").and_then(|pools| pools.get(&pool.name)?.get("autoscaled"));
        if let Some((stated, switch)) = stated.zip(switch) {
            reader.conflict(&stated.place, (&switch.place, "this pool is autoscaled"), message, help);
        }
    };
    if cluster.pki.ca_keys == CaKeys::StoreOnly {
        let message =
            "with the CA's key on no host, the cluster cannot sign for a machine that joins with a token";
        let help = "remove `ca_keys`, or name each machine under `hosts`";
        conflict(first, index.at("pki.ca_keys"), message.into(), help);
    }
    if let Some((stated, what)) = switched_off(cluster, &index) {
        conflict(
            first,
            stated,
            format!("no machine can join with a token without {what}"),
            "turn that on again",
        );
    }
    for pool in &cluster.autoscaled {
        let machine = &pool.machine;
        for key in machine.labels.keys().filter(|key| !kubelet_may_set(key, cluster.kubernetes)) {
            let stated = index.of_host(&machine.name, "labels").and_then(|labels| labels.get(key));
            let message = format!("a kubelet may not give its own node the label {key}");
            let help = "use a key of your own, like `example.test/role`, or one under `node.kubernetes.io/`";
            conflict(pool, stated, message, help);
        }
        let kubelet = cluster.settings_on(machine, Program::Kubelet);
        for (flag, field) in AutoscaledPool::ROTATION {
            let stated = match kubelet.flag(flag) {
                Some(value) if is_false(value) => index.flag(&machine.name, Program::Kubelet, flag),
                None if kubelet.config.get(field).is_some_and(|value| *value == false) => {
                    index.field(&machine.name, Program::Kubelet, &[field])
                }
                _ => None,
            };
            let message = "a machine that the spec does not name must get its certificates from the cluster";
            conflict(pool, stated, message.into(), "remove it, or set it to true in the pool");
        }
    }
}

/// What joining needs of the control plane and the spec turns off, with the flag that does so.
fn switched_off<'a>(
    cluster: &Cluster,
    index: &'a KeyIndex<'_>,
) -> Option<(Option<StatedKey<'a>>, &'static str)> {
    cluster.hosts_with(super::Role::ControlPlane).find_map(|host| {
        const TOKENS: &str = "enable-bootstrap-token-auth";
        if cluster.settings_on(host, Program::Apiserver).flag(TOKENS).is_some_and(is_false) {
            return Some((index.flag(&host.name, Program::Apiserver, TOKENS), "bootstrap tokens"));
        }
        let manager = cluster.settings_on(host, Program::ControllerManager);
        let listed: Vec<&str> = manager.flag("controllers")?.split(',').collect();
        let runs = |names: &[&str; 2]| {
            let own = listed.iter().find(|item| names.contains(&item.trim_start_matches('-')));
            own.map_or(listed.contains(&"*"), |item| !item.starts_with('-'))
        };
        let [missing, _] = CONTROLLERS.into_iter().find(|names| !runs(names))?;
        Some((index.flag(&host.name, Program::ControllerManager, "controllers"), missing))
    })
}

fn is_false(value: &str) -> bool {
    matches!(value.to_lowercase().as_str(), "false" | "f" | "0")
}
