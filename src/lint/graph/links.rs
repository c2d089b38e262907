//! The model's connections, reduced to what a picture shows.

use std::collections::{BTreeMap, HashMap};
use std::ptr;

use time::OffsetDateTime;

use super::State;
use crate::lint::model::{Caller, Cluster, Failure, Host, Purpose, Service, Verdict};
use crate::lint::rules;
use crate::release::Program;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct End {
    /// An index into the cluster's hosts.
    pub host: Option<usize>,
    pub name: String,
}

impl End {
    pub fn new(host: Option<usize>, name: impl ToString) -> Self {
        Self { host, name: name.to_string() }
    }
}

pub struct Link {
    pub from: End,
    pub to: End,
    pub identity: Option<String>,
    pub state: State,
    /// That it dials, where the files show what listens there.
    pub port: Option<u16>,
}

/// One link for each pair of ends, ordered by caller, and as bad as the worst connection between them.
pub fn of(cluster: &Cluster, now: Option<OffsetDateTime>) -> Vec<Link> {
    let indexes: HashMap<_, _> = cluster.hosts.iter().map(ptr::from_ref).zip(0..).collect();
    let index = |host: &Host| indexes.get(&ptr::from_ref(host)).copied();
    let mut links = BTreeMap::new();
    let mut add = |from: End, to: End, identity: Option<String>, state: State, port: Option<u16>| {
        let (known, worst, _) = links.entry((from, to)).or_insert((None, state, port));
        *worst = state.max(*worst);
        *known = known.take().or(identity);
    };
    for connection in cluster.connections(now) {
        let dial = &connection.dial;
        let state = match &connection.verdict {
            Verdict::Works => State::Works,
            Verdict::Unknown => State::Unknown,
            Verdict::Fails(failure) => State::Fails(rules::rule_for(failure).name),
        };
        // These would double the lines and add nothing, until one fails.
        if matches!(dial.purpose, Purpose::Probe | Purpose::ApiSideline) && connection.failure().is_none() {
            continue;
        }
        let host = dial.caller.host().and_then(index);
        let from = match dial.caller {
            Caller::Process(running) => End::new(host, running.program),
            Caller::Probe(..) => End::new(host, Program::Kubelet),
            Caller::Person(_, config) if config.service == Service::Etcd => End::new(host, "etcdctl"),
            Caller::Person(_, config) => End::new(host, config.file_name()),
            Caller::Pods => End::new(None, "pods"),
        };
        let url = &dial.url.value;
        let address =
            End::new(None, if url.host.is_empty() { "unknown address".to_owned() } else { url.authority() });
        let user = connection.identity.as_ref().map(|identity| &identity.user);
        let identity = user.filter(|user| !user.is_empty()).cloned();
        let running = connection.server.as_ref().map(|server| server.running);
        let server = running.map(|running| End::new(index(running.host), running.program));
        let port = connection.server.as_ref().map(|server| server.listener.port);
        let failed_question = connection.failure().map(Failure::question);
        match server {
            _ if dial.purpose == Purpose::FrontProxy => {
                add(from, End::new(None, "aggregated APIs"), identity, state, None)
            }
            _ if failed_question == Some(1) => add(from, address, None, state, None),
            Some(server) if connection.balanced => {
                add(from, address.clone(), identity, state, None);
                // One caller's credentials are not the fault of the way from the balancer to a server.
                let is_about_the_caller = matches!(failed_question, Some(4 | 5));
                add(address, server, None, if is_about_the_caller { State::Works } else { state }, port);
            }
            server => add(from, server.unwrap_or(address), identity, state, port),
        }
    }
    links
        .into_iter()
        .map(|((from, to), (identity, state, port))| Link { from, to, identity, state, port })
        .collect()
}
