//! What the pod network leaves to the user.

use super::{Change, Step};
use crate::base::prose;
use crate::cluster::render::Chart;
use crate::cluster::render::services::BRIDGE_CONFIG;
use crate::cluster::spec::Host;

pub fn install(chart: &Chart) -> Step {
    let note = format!("In the output folder, run `{}`.", chart.commands().join("`, then `"));
    Step::here(format!("Install {} with Helm", chart.plugin)).note(note)
}

pub fn after_change(change: &Change<'_>) -> Vec<Step> {
    let chart = Chart::of(change.cluster).filter(|chart| change.has_changed(&chart.path()));
    let mut steps = Vec::from_iter(chart.as_ref().map(install));
    let has_moved = |host: &&Host| {
        change.old.file_on(&host.name, BRIDGE_CONFIG).is_some() && change.differs_on(host, BRIDGE_CONFIG)
    };
    let nodes = Vec::from_iter(change.cluster.nodes().filter(has_moved).map(|host| &host.name));
    let note = "Their pod network has changed, and running pods keep addresses that lead nowhere.";
    steps.extend(
        (!nodes.is_empty())
            .then(|| Step::here(format!("Drain and reboot {}", prose::list(&nodes))).note(note)),
    );
    steps
}
