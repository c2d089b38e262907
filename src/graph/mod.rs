//! Who connects to whom, as which identity, and what fails.

mod draw;
mod links;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::files::FileSet;
use crate::lint::{self, Options};
use crate::model::Cluster;
use crate::release::Program;
use links::{End, Link};

/// Workers that are alike share one box from this many on.
const SMALLEST_POOL: usize = 3;

#[derive(Default)]
pub struct Graph {
    groups: Vec<Group>,
    /// The label of each node.
    nodes: Vec<String>,
    edges: Vec<Edge>,
}

/// A host or a pool of them. What is on no host has no title.
struct Group {
    title: Option<String>,
    nodes: Vec<usize>,
}

struct Edge {
    from: usize,
    to: usize,
    identity: Option<String>,
    state: State,
    is_mutual: bool,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum State {
    Works,
    Unknown,
    /// Holds the name of the rule.
    Fails(&'static str),
}

impl Edge {
    fn label(&self) -> Option<String> {
        match (self.state, &self.identity) {
            (State::Fails(rule), Some(identity)) => Some(format!("{rule} ({identity})")),
            (State::Fails(rule), None) => Some(rule.to_owned()),
            (_, identity) => identity.clone(),
        }
    }
}

impl Graph {
    pub fn of(files: &FileSet, options: &Options) -> Self {
        let mut graph = Self::default();
        let clusters = lint::model(files, options).clusters;
        for cluster in &clusters {
            graph.add(cluster, &links::of(cluster, options.now), clusters.len() > 1);
        }
        graph
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    fn add(&mut self, cluster: &Cluster, links: &[Link], has_neighbours: bool) {
        let pools = pools(cluster, links);
        let is_drawn = |end: &End| end.host.is_none_or(|host| pools.contains_key(&host));
        let links = links.iter().filter(|link| is_drawn(&link.from) && is_drawn(&link.to));

        let ends = links.clone().flat_map(|link| [link.from.clone(), link.to.clone()]);
        let running = pools.keys().flat_map(|&host| {
            cluster.hosts[host].processes.iter().map(move |process| End::new(Some(host), process.program))
        });
        let ends: Vec<End> = ends.chain(running).collect::<BTreeSet<_>>().into_iter().collect();
        let mut nodes = HashMap::new();
        for on_one_host in ends.chunk_by(|a, b| a.host == b.host) {
            let first = self.nodes.len();
            nodes.extend(on_one_host.iter().zip(first..));
            self.nodes.extend(on_one_host.iter().map(|end| end.name.clone()));
            let title = on_one_host[0].host.map(|index| {
                let host = &cluster.hosts[index];
                // Two clusters may well use the same host names.
                let name = if has_neighbours || host.name.is_empty() {
                    host.folder.trim_end_matches('/')
                } else {
                    &host.name
                };
                match pools[&index] {
                    1 => name.to_owned(),
                    size => format!("{name} and {} more", size - 1),
                }
            });
            self.groups.push(Group {
                title: title.filter(|title| !title.is_empty()),
                nodes: (first..self.nodes.len()).collect(),
            });
        }

        let mut named = HashSet::new();
        let mut drawn: HashMap<_, usize> = HashMap::new();
        for Link { from, to, identity, state } in links {
            let is_pool = from.host.is_some_and(|host| pools[&host] > 1);
            let is_between_peers = from.name == to.name && !matches!(state, State::Fails(_));
            let (from, to) = (nodes[from], nodes[to]);
            if let Some(&index) = drawn.get(&(to, from, *state)).filter(|_| is_between_peers) {
                self.edges[index].is_mutual = true;
                continue;
            }
            // A caller's identity is written once, however many servers it calls.
            let identity =
                identity.as_deref().filter(|identity| !is_between_peers && named.insert((from, *identity)));
            let identity =
                identity.map(|identity| if is_pool { any_node(identity) } else { identity }.to_owned());
            drawn.insert((from, to, *state), self.edges.len());
            self.edges.push(Edge { from, to, identity, state: *state, is_mutual: false });
        }
    }
}

/// The hosts to draw, each with the number of hosts that it stands for.
fn pools(cluster: &Cluster, links: &[Link]) -> BTreeMap<usize, usize> {
    let mut traits = vec![Vec::new(); cluster.hosts.len()];
    for Link { from, to, identity, state } in links {
        for host in from.host.into_iter().chain(to.host) {
            let ends = [from, to]
                .map(|end| (end.host.filter(|&other| other != host), end.host.is_some(), &end.name));
            traits[host].push((ends, identity.as_deref().map(any_node), *state));
        }
    }
    let mut alike: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, (host, mut traits)) in cluster.hosts.iter().zip(traits).enumerate() {
        let programs: Vec<_> = host.processes.iter().map(|process| process.program).collect();
        let is_worker = programs.iter().all(|program| matches!(program, Program::Kubelet | Program::Proxy));
        traits.sort();
        alike.entry(((!is_worker).then_some(index), programs, traits)).or_default().push(index);
    }
    let mut pools = BTreeMap::new();
    for hosts in alike.into_values() {
        if hosts.len() >= SMALLEST_POOL {
            pools.insert(hosts[0], hosts.len());
        } else {
            pools.extend(hosts.into_iter().map(|host| (host, 1)));
        }
    }
    pools
}

fn any_node(identity: &str) -> &str {
    if identity.starts_with("system:node:") { "system:node:*" } else { identity }
}
