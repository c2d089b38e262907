//! Who connects to whom, as which identity, and what fails.

mod draw;
mod links;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use crate::base::{FileSet, Task};
use crate::lint::model::Cluster;
use crate::lint::{self, Options};
use crate::release::Program;
use links::{End, Link};

/// Workers that are alike share one box from this many on.
pub const SMALLEST_POOL: usize = 3;

#[derive(Default)]
pub struct Graph {
    groups: Vec<Group>,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// By port and the program that listens there: who calls it from another machine.
    pub openings: BTreeMap<(u16, String), BTreeSet<String>>,
}

/// A host or a pool of them. What is on no host has no title.
struct Group {
    title: Option<String>,
    nodes: Range<usize>,
}

/// A program, a person or an address. One with no name is a junction for the calls made under one identity.
struct Node {
    name: Option<String>,
    identity: Option<String>,
}

impl Node {
    fn lines(&self) -> impl Iterator<Item = String> {
        self.name.clone().into_iter().chain(self.identity.iter().map(|identity| format!("as {identity}")))
    }
}

struct Edge {
    from: usize,
    to: usize,
    state: State,
    direction: Direction,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    /// From callers towards the apiserver, and on to etcd.
    Inward,
    /// From the apiserver back to a kubelet.
    Outward,
    Mutual,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum State {
    Works,
    Unknown,
    /// Holds the name of the rule.
    Fails(&'static str),
}

impl Graph {
    pub fn of(files: &FileSet, options: &Options) -> Self {
        Self::of_sample(files, options, &HashMap::new())
    }

    /// `left_out` says, by host name, how many more workers are like that one, and are not among `files`.
    pub fn of_sample(files: &FileSet, options: &Options, left_out: &HashMap<&str, usize>) -> Self {
        let _task = Task::new("Drawing the connections");
        let mut graph = Self::default();
        let clusters = lint::model(files, options).clusters;
        for cluster in &clusters {
            let mut links = links::of(cluster, options.now);
            for link in links.iter().filter(|link| link.from.host != link.to.host) {
                let Some(port) = link.port else { continue };
                graph
                    .openings
                    .entry((port, link.to.name.clone()))
                    .or_default()
                    .insert(link.from.name.clone());
            }
            let pools = pools(cluster, &links, left_out);
            let is_drawn = |end: &End| end.host.is_none_or(|host| pools.contains_key(&host));
            links.retain(|link| is_drawn(&link.from) && is_drawn(&link.to));
            for link in links.iter_mut().filter(|link| link.from.host.is_some_and(|host| pools[&host] > 1)) {
                link.identity = link.identity.as_deref().map(|identity| any_node(identity).to_owned());
            }
            let nodes = graph.add_nodes(cluster, &pools, &links, clusters.len() > 1);
            graph.add_edges(&links, &nodes);
        }
        graph
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    fn add_nodes(
        &mut self,
        cluster: &Cluster,
        pools: &Pools,
        links: &[Link],
        has_neighbours: bool,
    ) -> HashMap<End, usize> {
        let ends = links.iter().flat_map(|link| [link.from.clone(), link.to.clone()]);
        let running = pools.keys().flat_map(|&host| {
            cluster.hosts[host].processes.iter().map(move |process| End::new(Some(host), process.program))
        });
        let ends: Vec<End> = ends.chain(running).collect::<BTreeSet<_>>().into_iter().collect();
        let title = |index: usize| {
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
        };
        let first = self.nodes.len();
        for on_one_host in ends.chunk_by(|a, b| a.host == b.host) {
            let title = on_one_host[0].host.map(title).filter(|title| !title.is_empty());
            let nodes = on_one_host.iter().map(|end| Node { name: Some(end.name.clone()), identity: None });
            self.add_group(title, nodes);
        }
        ends.into_iter().zip(first..).collect()
    }

    fn add_group(&mut self, title: Option<String>, nodes: impl IntoIterator<Item = Node>) {
        let first = self.nodes.len();
        self.nodes.extend(nodes);
        self.groups.push(Group { title, nodes: first..self.nodes.len() });
    }

    /// A caller with one identity wears it. The apiservers have several, and call every kubelet and etcd
    /// member, so their calls meet in junctions: that takes m + n lines and not m times n.
    fn add_edges(&mut self, links: &[Link], nodes: &HashMap<End, usize>) {
        let direction = |link: &Link| {
            if link.to.name == Program::Kubelet.name() { Direction::Outward } else { Direction::Inward }
        };
        let mut bundles: BTreeMap<_, Vec<&Link>> = BTreeMap::new();
        let mut direct: HashMap<_, usize> = HashMap::new();
        for calls in links.chunk_by(|a, b| a.from == b.from) {
            let from = nodes[&calls[0].from];
            let identities: BTreeSet<_> = calls.iter().filter_map(|link| link.identity.as_ref()).collect();
            if identities.len() == 1 {
                self.nodes[from].identity = identities.first().copied().cloned();
            }
            for link in calls {
                let (to, state) = (nodes[&link.to], link.state);
                let stands = !matches!(state, State::Fails(_));
                if stands && identities.len() > 1 && link.identity.is_some() {
                    bundles.entry((from, &link.identity)).or_default().push(link);
                } else if let Some(&index) =
                    direct.get(&(to, from, state)).filter(|_| stands && link.from.name == link.to.name)
                {
                    self.edges[index].direction = Direction::Mutual;
                } else {
                    direct.insert((from, to, state), self.edges.len());
                    self.edges.push(Edge { from, to, state, direction: direction(link) });
                }
            }
        }
        let mut junctions = HashMap::new();
        for ((from, identity), calls) in bundles {
            let targets: Vec<_> = calls.iter().map(|link| (nodes[&link.to], link.state)).collect();
            let (state, direction) =
                (calls.iter().fold(State::Unknown, |best, link| best.min(link.state)), direction(calls[0]));
            let to = *junctions.entry((identity, targets)).or_insert_with_key(|(_, targets)| {
                let from = self.nodes.len();
                self.add_group(None, [Node { name: None, identity: identity.clone() }]);
                self.edges.extend(targets.iter().map(|&(to, state)| Edge { from, to, state, direction }));
                from
            });
            self.edges.push(Edge { from, to, state, direction });
        }
    }
}

/// The hosts to draw, each with the number of hosts that it stands for.
type Pools = BTreeMap<usize, usize>;

fn pools(cluster: &Cluster, links: &[Link], left_out: &HashMap<&str, usize>) -> Pools {
    let mut traits = vec![Vec::new(); cluster.hosts.len()];
    for Link { from, to, identity, state, .. } in links {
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
            let more = hosts.iter().filter_map(|&host| left_out.get(&*cluster.hosts[host].name));
            pools.insert(hosts[0], hosts.len() + more.sum::<usize>());
        } else {
            pools.extend(hosts.into_iter().map(|host| (host, 1)));
        }
    }
    pools
}

fn any_node(identity: &str) -> &str {
    if identity.starts_with("system:node:") { "system:node:*" } else { identity }
}
