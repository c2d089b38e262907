//! Changes that a running cluster cannot take.

use super::{Memory, Refusal, refuse};
use crate::release::{Etcd, Version};

pub fn check(old: &Memory, new: &Memory) -> Result<(), Refusal> {
    let unless_new =
        |help: &str| format!("{help}; or, if this cluster has never been started, pass --not-started");
    let (was, is) = (&old.network, &new.network);
    let undo = unless_new("undo the change");

    // Adding a second family's range is how a cluster becomes dual stack.
    if !is.services.starts_with(&was.services) {
        let change = format!(
            "the service range cannot change from {} to {}",
            was.service_ranges(),
            is.service_ranges()
        );
        return refuse(format!("{change}: every existing service keeps an address from the old one"), undo);
    }
    if !was.pods.iter().all(|old| is.pods.iter().any(|new| new.contains(old))) {
        let change = format!("the pod range cannot change from {} to {}", was.pod_ranges(), is.pod_ranges());
        return refuse(
            format!("{change}: every node keeps its slice of the old one"),
            unless_new("use a range that contains the old one"),
        );
    }
    if was.dns_domain != is.dns_domain {
        let change = format!("the DNS domain cannot change from {} to {}", was.dns_domain, is.dns_domain);
        return refuse(
            format!("{change}: running pods search the old one, and their tokens name it as issuer"),
            undo,
        );
    }
    if old.install != new.install {
        let change = format!("the installer cannot change from {} to {}", old.install, new.install);
        return refuse(format!("{change}: both would start a control plane on the same ports"), undo);
    }
    for (program, from, to) in
        [("Kubernetes", old.kubernetes.0, new.kubernetes.0), ("etcd", old.etcd.version.0, new.etcd.version.0)]
    {
        if to.line() < from.line() {
            return refuse(
                format!(
                    "{program} cannot take a downgrade from {from} to {to}: the older release may not read the stored data"
                ),
                undo,
            );
        }
        let following = following_line(from);
        if to.line() > following {
            let help = unless_new(&format!("upgrade to {following} and roll that out first"));
            return refuse(
                format!("{program} cannot skip a minor release on its way from {from} to {to}"),
                help,
            );
        }
    }
    let (from, to) = (old.etcd.version, new.etcd.version);
    if from.0.line() < to.0.line() && from.needs_patch_before_upgrade() {
        let help = unless_new(&format!(
            "upgrade etcd to {} and roll that out first",
            Etcd(from.0.line()).with_patch()
        ));
        return refuse(
            format!(
                "etcd {from} is too early a patch release to upgrade to {to}: removed members could come back"
            ),
            help,
        );
    }
    if let Some(reason) = new.kubernetes.cannot_use(to) {
        let help = "set `etcd.version`, and upgrade etcd first, one minor release at a time";
        return refuse(
            format!("Kubernetes {} cannot use this cluster's etcd {to}: {reason}", new.kubernetes),
            help,
        );
    }
    Ok(())
}

/// etcd 2.3 is followed by 3.0; every other release by the next minor.
fn following_line(version: Version) -> Version {
    match (version.major, version.minor) {
        (2, 3) => Version { major: 3, minor: 0, patch: None },
        (major, minor) => Version { major, minor: minor.saturating_add(1), patch: None },
    }
}
