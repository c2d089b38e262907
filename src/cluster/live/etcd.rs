//! etcd's members as they are, against those of the spec.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use super::record::{ClusterRecord, FOLDER, KnownHost, Phase};
use super::{Drift, Found, Wanted};
use crate::base::{Refusal, prose, refuse};
use crate::cluster::lock::{Member, MemberChanges, State};
use crate::cluster::plan::{Health, Need};
use crate::cluster::render::services::{APISERVER, ETCD, KUBELET};
use crate::cluster::spec::{Host, Role};

pub const RESTORE: &str = "bring enough of them back, or run `clustergen restore SNAPSHOT`";

/// A line of `etcdctl member list`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveMember {
    id: String,
    name: String,
    peer_url: String,
    /// It has started, and is no learner.
    votes: bool,
}

impl LiveMember {
    pub(super) fn parse(line: &str) -> Option<Self> {
        if let [id, status, name, peer_url, ref rest @ ..] = line.split(", ").collect::<Vec<_>>()[..] {
            let votes = status == "started" && rest.get(1) != Some(&"true");
            return Some(Self { id: id.into(), name: name.into(), peer_url: peer_url.into(), votes });
        }
        let value = |key: &str| line.split(' ').find_map(|word| word.strip_prefix(key)).map(str::to_owned);
        let (id, name) = (line.split([':', '[']).next()?.to_owned(), value("name="));
        Some(Self {
            id,
            votes: name.is_some(),
            name: name.unwrap_or_default(),
            peer_url: value("peerURLs=")?,
        })
    }

    fn as_member(&self, data_dir: &str) -> Member {
        let (name, peer_url) = (self.name.clone(), self.peer_url.clone());
        Member { name, peer_url, data_dir: data_dir.to_owned(), state: State::Existing, joined_with: None }
    }
}

#[derive(Default)]
pub(super) struct Membership {
    pub changes: MemberChanges,
    pub late_leavers: Vec<(String, Member)>,
    pub is_down: bool,
    pub is_founding: bool,
    /// It is down, and its members may have to change once it is up.
    pub is_in_doubt: bool,
}

/// Also corrects what each member needs, which its files alone do not show.
pub(super) fn membership(
    wanted: Wanted<'_>,
    found: &Found,
    record: Option<&ClusterRecord>,
    drifts: &mut BTreeMap<String, Drift>,
) -> Result<Membership, Refusal> {
    if let Some(alarm) = found.surveys.values().find_map(|survey| survey.alarms.first()) {
        let help = "mend that as etcd's guide to maintenance says, and run `etcdctl alarm disarm`; until then no member passes a health check";
        return refuse(format!("etcd has raised the alarm {alarm}"), help);
    }
    let lists = found.surveys.iter().filter(|(_, survey)| !survey.members.is_empty());
    let lists: Vec<(&String, &[LiveMember])> =
        lists.map(|(host, survey)| (host, &survey.members[..])).collect();
    let ids = |list: &[LiveMember]| list.iter().map(|member| member.id.clone()).collect::<BTreeSet<_>>();
    let membership = match lists.split_first() {
        None => without_quorum(wanted, found, record, drifts)?,
        Some(((host, list), others)) => {
            if let Some((other, _)) = others.iter().find(|(_, theirs)| ids(theirs) != ids(list)) {
                let help = "if the members have just changed, try again; otherwise stop the etcd that has the wrong \
                            data, and remove its data folder";
                return refuse(format!("{host} and {other} run two different etcd clusters"), help);
            }
            with_quorum(wanted, found, record, list)?
        }
    };
    for host in wanted.cluster.hosts_with(Role::Etcd) {
        let Some(drift) = drifts.get_mut(&host.name) else { continue };
        let need = if membership.is_founding || membership.changes.added.contains(&host.name) {
            Need::Start
        } else if membership.changes.moved.iter().any(|(moved, _)| *moved == host.name) {
            drift.of(ETCD.name).need.max(Need::Reconfigure)
        } else {
            drift.of(ETCD.name).need
        };
        let holds_data = membership.changes.staying.contains(&host.name);
        drift.set_need(ETCD.name, if holds_data && need == Need::Start { Need::Upgrade } else { need });
    }
    Ok(membership)
}

fn has_data(found: &Found, host: &Host) -> bool {
    found
        .surveys
        .get(&host.name)
        .is_some_and(|survey| survey.has_etcd_data || survey.passing.contains(ETCD.name))
}

fn without_quorum(
    wanted: Wanted<'_>,
    found: &Found,
    record: Option<&ClusterRecord>,
    drifts: &BTreeMap<String, Drift>,
) -> Result<Membership, Refusal> {
    let hosts: Vec<&Host> = wanted.cluster.hosts_with(Role::Etcd).collect();
    let (with_data, without): (Vec<&Host>, Vec<&Host>) = hosts.iter().partition(|host| has_data(found, host));
    let has_served = |drift: &Drift| {
        drift.record.services.contains_key(APISERVER.name)
            || drift.of(APISERVER.name).health > Health::Stopped
    };
    // A kubelet that met an empty API would end its pods.
    let has_pods = |drift: &Drift| {
        drift.record.services.contains_key(KUBELET.name) || drift.of(KUBELET.name).health > Health::Stopped
    };
    let has_run = drifts.values().any(|drift| has_served(drift) || has_pods(drift));
    let is_new = record.map_or(with_data.is_empty(), |record| record.phase == Phase::Founding);
    if is_new && !has_run {
        if wanted.lock.cluster.etcd.members.values().any(|member| member.state == State::Existing) {
            let help = "if this cluster has never been started, run `clustergen render --not-started`; otherwise \
                        run `clustergen restore SNAPSHOT`";
            return refuse("the render is for an etcd that runs already, but no member has any data", help);
        }
        return Ok(Membership { is_down: true, is_founding: true, ..Membership::default() });
    }
    if with_data.len() <= hosts.len() / 2 {
        let lost = prose::list(without.iter().map(|host| &host.name));
        let afresh = format!(
            "{RESTORE}. To begin with an empty cluster, stop each host's Kubernetes, and remove {FOLDER}"
        );
        return refuse(format!("etcd has lost its quorum: there is no data on {lost}"), afresh);
    }
    let ran_a_member = |(name, known): (&String, &KnownHost)| {
        known.services.contains(ETCD.name) && hosts.iter().all(|host| host.name != *name)
    };
    let is_in_doubt =
        !without.is_empty() || record.is_some_and(|record| record.hosts.iter().any(ran_a_member));
    let staying = with_data.iter().map(|host| host.name.clone()).collect();
    let changes = MemberChanges { staying, ..MemberChanges::default() };
    Ok(Membership { changes, is_down: true, is_in_doubt, ..Membership::default() })
}

fn with_quorum(
    wanted: Wanted<'_>,
    found: &Found,
    record: Option<&ClusterRecord>,
    list: &[LiveMember],
) -> Result<Membership, Refusal> {
    let hosts: Vec<&Host> = wanted.cluster.hosts_with(Role::Etcd).collect();
    let is_healthy =
        |host: &str| found.surveys.get(host).is_some_and(|survey| survey.passing.contains(ETCD.name));
    let (mut membership, mut unclaimed) = (Membership::default(), list.iter().collect::<Vec<_>>());
    let changes = &mut membership.changes;
    for host in &hosts {
        let url = host.etcd_peer_url();
        let has_moved = |member: &LiveMember| {
            member.name == host.etcd_name
                && hosts.iter().all(|other| other.etcd_peer_url() != member.peer_url)
        };
        let index = unclaimed.iter().position(|member| member.peer_url == url);
        let index = index.or_else(|| unclaimed.iter().position(|member| has_moved(member)));
        let Some(member) = index.map(|index| unclaimed.remove(index)) else {
            changes.added.push(host.name.clone());
            continue;
        };
        let was = (host.name.clone(), member.as_member(&host.etcd_data_dir));
        // A join that was cut short begins again, which is safe while the newcomer has no vote.
        if !member.votes || !has_data(found, host) {
            changes.removed.push(was);
            changes.added.push(host.name.clone());
        } else {
            changes.staying.push(host.name.clone());
            changes.moved.extend((member.peer_url != url).then_some(was));
        }
    }
    for member in unclaimed {
        let address = member.peer_url.rsplit('/').next().and_then(|socket| socket.parse::<SocketAddr>().ok());
        let mut known = record.iter().flat_map(|record| &record.hosts);
        let host =
            known.find(|(_, known)| known.address.is_some() && known.address == address.map(|it| it.ip()));
        let host = host.map_or(&member.name, |(name, _)| name).clone();
        let leavers = if member.votes && is_healthy(&host) {
            &mut membership.late_leavers
        } else {
            &mut changes.removed
        };
        leavers.push((host, member.as_member("its data folder")));
    }
    // Commands run on the first, so one whose address stays is the better choice.
    let moved: Vec<String> = changes.moved.iter().map(|(host, _)| host.clone()).collect();
    changes.staying.sort_by_key(|host| moved.contains(host));

    let left = changes.staying.len() + membership.late_leavers.len();
    let working =
        changes.staying.iter().filter(|host| is_healthy(host)).count() + membership.late_leavers.len();
    if !changes.removed.is_empty() && working <= left / 2 {
        let leaving = prose::list(changes.removed.iter().map(|(host, _)| host));
        let message = format!("etcd would lose quorum: without {leaving}, {working} of {left} members work");
        return refuse(message, "add or repair a member first, and apply that");
    }
    Ok(membership)
}
