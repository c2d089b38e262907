//! The steps that label and taint Nodes. They never make one, and leave alone what others have put there.

use std::collections::{BTreeMap, BTreeSet};

use super::action::{ApiAction, Mark};
use super::rollout::Rollout;
use super::{Need, Step};
use crate::cluster::render::registration::{Marks, registers_itself};
use crate::cluster::render::services::KUBELET;
use crate::cluster::spec::{Cluster, Host};

/// So that a command ends well within the time that it is given.
const NODES_PER_COMMAND: usize = 100;

/// For each label or taint, the nodes that it concerns.
type NodesByMark<'a> = BTreeMap<String, Vec<&'a str>>;

/// What to do to some Nodes. Nodes that need the same share a command, and each command is safe to repeat.
#[derive(Default)]
pub struct Marking<'a> {
    taint: NodesByMark<'a>,
    label: NodesByMark<'a>,
    unlabel: NodesByMark<'a>,
    untaint: NodesByMark<'a>,
}

impl<'a> Marking<'a> {
    /// For Nodes that their kubelets have just registered.
    pub(super) fn of_new(cluster: &Cluster, hosts: impl IntoIterator<Item = &'a Host>) -> Self {
        Self::setting(cluster, hosts, |host| Marks::beyond_kubelet(host, cluster.kubernetes))
    }

    /// For Nodes of which nothing is known.
    pub fn of_existing(cluster: &Cluster, hosts: impl IntoIterator<Item = &'a Host>) -> Self {
        Self::setting(cluster, hosts, Marks::of)
    }

    fn setting(
        cluster: &Cluster,
        hosts: impl IntoIterator<Item = &'a Host>,
        marks: impl Fn(&Host) -> Marks,
    ) -> Self {
        let mut marking = Self::default();
        for host in hosts.into_iter().filter(|host| registers_itself(cluster, host)) {
            marking.change(&host.name, &Marks::default(), &marks(host));
        }
        marking
    }

    fn change(&mut self, node: &'a str, old: &Marks, new: &Marks) {
        for (set, unset, old, new) in [
            (&mut self.label, &mut self.unlabel, &old.labels, &new.labels),
            (&mut self.taint, &mut self.untaint, &old.taints, &new.taints),
        ] {
            new.difference(old).for_each(|mark| set.entry(mark.clone()).or_default().push(node));
            let kept: BTreeSet<String> = new.iter().map(|mark| without_value(mark)).collect();
            let gone = old.iter().map(|mark| without_value(mark)).filter(|key| !kept.contains(key));
            gone.for_each(|key| unset.entry(key).or_default().push(node));
        }
    }

    pub fn taints(&self) -> Vec<ApiAction> {
        actions(Mark::Taint, &self.taint)
    }

    pub fn labels(&self) -> Vec<ApiAction> {
        actions(Mark::Label, &self.label)
    }

    /// Taints come first and go last, so that no pod slips onto a node in between.
    pub(super) fn step(&self) -> Option<Step> {
        let run = [
            self.taints(),
            self.labels(),
            actions(Mark::Unlabel, &self.unlabel),
            actions(Mark::Untaint, &self.untaint),
        ]
        .concat();
        let has_taints = !(self.taint.is_empty() && self.untaint.is_empty());
        let step = Step::here(if has_taints { "Label and taint the nodes" } else { "Label the nodes" });
        let note = "Each kubelet registers its own Node, and these commands wait for that.";
        (!run.is_empty()).then(|| step.note(note).run_all(run))
    }
}

impl Rollout<'_> {
    pub(super) fn mark_nodes(&mut self) {
        let (change, none) = (self.change, Marks::default());
        let mut marking = Marking::default();
        for host in change.cluster.nodes() {
            let (mut old, new) = (change.old.marks(&host.name).unwrap_or(&none).clone(), Marks::of(host));
            if change.facts.is_none() && self.need(host, KUBELET) == Need::Start {
                if !registers_itself(change.cluster, host) {
                    continue;
                }
                if change.old.service(&host.name, KUBELET.name).is_none() {
                    old.clone_from(&new);
                }
                // A wiped host may find its Node again, or register a new one.
                let lacking = Marks::beyond_kubelet(host, change.cluster.kubernetes);
                old.labels.retain(|label| !lacking.labels.contains(label));
            }
            marking.change(&host.name, &old, &new);
        }
        self.steps.extend(marking.step());
    }
}

/// What tells a label or taint from the others on its node: `key`, or `key:Effect`.
pub fn without_value(mark: &str) -> String {
    let (key, rest) = mark.split_once('=').unwrap_or((mark, ""));
    format!("{key}{}", rest.find(':').map_or("", |at| &rest[at..]))
}

fn actions(what: Mark, nodes_by_mark: &NodesByMark<'_>) -> Vec<ApiAction> {
    let mut marks_by_nodes: BTreeMap<&[&str], Vec<String>> = BTreeMap::new();
    for (mark, nodes) in nodes_by_mark {
        nodes
            .chunks(NODES_PER_COMMAND)
            .for_each(|nodes| marks_by_nodes.entry(nodes).or_default().push(mark.clone()));
    }
    let owned = |nodes: &[&str]| nodes.iter().map(|&node| node.to_owned()).collect();
    marks_by_nodes.into_iter().map(|(nodes, marks)| ApiAction::Mark(what, owned(nodes), marks)).collect()
}
