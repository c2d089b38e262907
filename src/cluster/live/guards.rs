//! Hosts and renders that `apply` refuses.

use std::collections::BTreeMap;

use super::etcd::RESTORE;
use super::record::{ClusterRecord, FOLDER};
use super::{Drift, Found, Survey, Wanted, is_keeper, keys};
use crate::base::version::Version;
use crate::base::{Refusal, prose, refuse};
use crate::cluster::keys::{Authority, Secret};
use crate::cluster::render::services::APISERVER;
use crate::cluster::spec::Role;

/// Every host must be this cluster's or bare, and those that hold it up must answer.
pub(super) fn check_hosts(wanted: Wanted<'_>, found: &Found) -> Result<(), Refusal> {
    for host in &wanted.cluster.hosts {
        if let Some(survey) = found.surveys.get(&host.name) {
            check_owner(wanted, &host.name, survey)?;
        }
    }
    let is_needed = |name: &&String| wanted.cluster.host(name).is_none_or(is_keeper);
    let missing: Vec<&String> = found.unreachable.keys().filter(is_needed).collect();
    let Some(first) = missing.first() else { return Ok(()) };
    refuse(
        format!("cannot reach {}: {}", prose::list(&missing), found.unreachable[*first]),
        format!(
            "see that `ssh {first} sudo true` works without a question. A machine that is gone for good must leave \
             the spec: remove or replace it, and run `clustergen render --running`. If most of etcd's members are gone, \
             {RESTORE}"
        ),
    )
}

fn check_owner(wanted: Wanted<'_>, name: &str, survey: &Survey) -> Result<(), Refusal> {
    if let Some(format) = survey.newer_format {
        return refuse(
            format!("{name} has a record of format {format}, from a newer clustergen"),
            "upgrade clustergen",
        );
    }
    let foreign = |why: &str| {
        let help = format!(
            "see where `ssh {name}` leads. To use this machine here, stop its Kubernetes and etcd, and remove \
             /etc/kubernetes, etcd's data and {FOLDER}"
        );
        refuse(format!("{name} belongs to another cluster: {why}"), help)
    };
    match &survey.record {
        Some(record) if record.cluster != wanted.lock.cluster.id => {
            return foreign("another key store was applied to it");
        }
        Some(record) if record.host != name => {
            let help = "correct your ssh config, or the addresses in the spec";
            return refuse(
                format!("`ssh {name}` leads to the machine that was set up as {}", record.host),
                help,
            );
        }
        Some(_) => return Ok(()),
        None => {}
    }
    // An import makes a CA for an etcd that had none, and finds keys at other paths.
    let is_imported = wanted.lock.cluster.pending_swap.is_some();
    for authority in [Authority::Cluster, Authority::Etcd] {
        let secret = Secret::Authority(authority);
        let ours = || {
            [Authority::Cluster, Authority::Etcd]
                .map(|one| wanted.lock.keys.get(Secret::Authority(one).name()))
        };
        let held = wanted.lock.keys.get(secret.name()).and_then(|keys| keys::held(survey, secret, keys));
        let is_known =
            |key: &String| ours().into_iter().flatten().any(|keys| keys.all().any(|our| our == key));
        match held {
            Some(held) if !held.all().any(is_known) => {
                return foreign(&format!("{} is no CA of this key store", keys::path(secret)));
            }
            None if authority == Authority::Etcd && survey.has_etcd_data && !is_imported => {
                return foreign("it has etcd's data, and none of this cluster's files");
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn check_revision(wanted: Wanted<'_>, record: &ClusterRecord) -> Result<(), Refusal> {
    let (ours, theirs) = (&wanted.lock.revision, &record.revision);
    let help =
        "pull your team's latest commit, and render; or pass --allow-older to take the hosts to this one";
    if ours.number < theirs.number {
        return refuse(
            format!("this is render {}, older than render {} on the hosts", ours.number, theirs.number),
            help,
        );
    }
    if !ours.follows(theirs) {
        let message = format!(
            "the hosts have another render {}, which this one does not build on, so it would undo somebody's change",
            theirs.number
        );
        return refuse(message, help);
    }
    Ok(())
}

/// No program goes back a minor release, or skips one.
pub(super) fn check_versions(wanted: Wanted<'_>, drifts: &BTreeMap<String, Drift>) -> Result<(), Refusal> {
    let apiservers = wanted.cluster.hosts_with(Role::ControlPlane);
    let mut apiservers = apiservers.filter_map(|host| drifts.get(&host.name)?.versions.get(APISERVER.name));
    // A worker that was away while the others went on holds no data, and can only gain.
    let has_arrived = apiservers.all(|version| version.line() == wanted.cluster.kubernetes.0.line());
    for (host, drift) in wanted.cluster.hosts.iter().filter_map(|host| Some((host, drifts.get(&host.name)?)))
    {
        for one in wanted.services_on(&host.name).iter().filter(|one| one.service.program().is_some()) {
            let (name, to) = (one.service.name, one.version.parse::<Version>().ok());
            let Some((from, to)) = drift.versions.get(name).zip(to) else { continue };
            let runs = format!("{} runs {name} {from}", host.name);
            if to.line() < from.line() {
                let help = "render for the release that the hosts run; only `clustergen restore` of an earlier snapshot, \
                            on hosts that are set up afresh, goes back";
                return refuse(format!("{runs}, and cannot take a downgrade to {to}"), help);
            }
            if to.line() > from.next_line() && (is_keeper(host) || !has_arrived) {
                let help =
                    format!("check out the commit that has {}, and apply that first", from.next_line());
                return refuse(format!("{runs}, and cannot skip a minor release on its way to {to}"), help);
            }
        }
    }
    Ok(())
}
