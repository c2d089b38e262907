//! The pod network after a change: routes that are left over, and what is left to the user.

use super::action::Action;
use super::{Change, Step};
use crate::base::prose;
use crate::cluster::render::Chart;
use crate::cluster::render::manifest::Manifest;
use crate::cluster::render::services::{BRIDGE, BRIDGE_CONFIG, CNI_FOLDER};
use crate::cluster::spec::{Host, Plugin};

pub fn install(chart: &Chart) -> Step {
    let note = format!("In the output folder, run `{}`.", chart.commands().join("`, then `"));
    Step::here(format!("Install {} with Helm", chart.plugin)).note(note)
}

fn has_new_slice(change: &Change<'_>, host: &Host) -> bool {
    change.old.file_on(&host.name, BRIDGE_CONFIG).is_some() && change.differs_on(host, BRIDGE_CONFIG)
}

/// Once the nodes that leave have been drained.
pub fn prune_routes(change: &Change<'_>) -> Vec<Step> {
    let Change { cluster, old, new, facts, .. } = change;
    let is_bridged = |manifest: &Manifest, host: &str| manifest.service(host, BRIDGE.name).is_some();
    let is_due = old.services.keys().any(|host| is_bridged(old, host) && !is_bridged(new, host))
        || cluster.nodes().any(|host| has_new_slice(change, host));
    let nodes = cluster.nodes().map(|host| &host.name).filter(|host| is_due && is_bridged(new, host));
    let prune = |host: &String| {
        Step::on(host, "Remove the routes that are left over").together().run(Action::PruneRoutes)
    };
    nodes.filter(|host| facts.is_none_or(|facts| facts.reaches(host))).map(prune).collect()
}

pub fn after_change(change: &Change<'_>) -> Vec<Step> {
    let [before, after] = [change.old_lock, change.new_lock].map(|lock| lock.cluster.plugin);
    // With no plugin in the spec, the old one is the user's to keep.
    let replaced = before.filter(|old| *old != Plugin::Bridge && after.is_some_and(|new| new != *old));
    let mut steps = Vec::from_iter(replaced.map(|old| {
        let note = format!(
            "Run `helm uninstall {old}` in its namespace, and remove its file from {CNI_FOLDER} on every node: \
             containerd takes the first that it finds there."
        );
        Step::here(format!("Uninstall {old}")).note(note)
    }));
    let chart =
        Chart::of(change.cluster).filter(|chart| before != after || change.has_changed(&chart.path()));
    steps.extend(chart.as_ref().map(install));
    let moved = change.cluster.nodes().filter(|host| replaced.is_some() || has_new_slice(change, host));
    let nodes = Vec::from_iter(moved.map(|host| &host.name));
    let note = "Their pod network has changed, and running pods keep addresses that lead nowhere.";
    steps.extend(
        (!nodes.is_empty())
            .then(|| Step::here(format!("Drain and reboot {}", prose::list(&nodes))).note(note)),
    );
    steps
}
