//! Adds the README to a render. Its diagram is lint's, so it is made here, where both pipelines are known.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::base::x509::Pems;
use crate::cluster::plan::Step;
use crate::cluster::readme;
use crate::cluster::render::{Inputs, Output, Rendered};
use crate::cluster::spec::{Cluster, Role};
use crate::lint;
use crate::lint::graph::{Graph, SMALLEST_POOL};

pub fn add_to(rendered: &mut Rendered, inputs: Inputs<'_>, steps: &[Step], pems: &Pems) {
    let graph = graph(inputs.cluster, &rendered.files, pems);
    let text = readme::text(inputs, rendered, steps, &graph.mermaid(), &graph.openings);
    rendered.files.insert("README.md".into(), Output::public(text));
}

/// Drawn from the public files, so that a clone without secrets gets the same page. Workers with the same
/// settings share a box, so a few of them will do.
fn graph(cluster: &Cluster, files: &BTreeMap<String, Output>, pems: &Pems) -> Graph {
    let mut pools: HashMap<String, Vec<&str>> = HashMap::new();
    for host in cluster.hosts.iter().filter(|host| host.roles.iter().eq([&Role::Worker])) {
        pools.entry(format!("{:?}", host.settings)).or_default().push(&host.name);
    }
    let (mut skipped, mut left_out) = (HashSet::new(), HashMap::new());
    for (drawn, rest) in pools.values().filter_map(|pool| pool.split_at_checked(SMALLEST_POOL)) {
        left_out.insert(drawn[0], rest.len());
        skipped.extend(rest.iter().copied());
    }
    let is_skipped = |path: &str| {
        let host = path.strip_prefix("hosts/").and_then(|rest| rest.split_once('/'));
        host.is_some_and(|(host, _)| skipped.contains(host))
    };
    let sample = files.iter().filter(|(path, output)| !output.private && !is_skipped(path));
    let sample = sample.map(|(path, output)| (path.as_str(), output.bytes.clone())).collect();
    let options = lint::Options { pems: pems.clone(), ..lint::Options::default() };
    Graph::of_sample(&sample, &options, &left_out)
}
