//! The playbook: a play for each part of the first start, in the plan's order.

use crate::cluster::plan::action::{Action, ApiAction};
use crate::cluster::plan::{Site, Step};
use crate::cluster::render::services::{APISERVER, ETCD, NODE};
use crate::cluster::spec::{Cluster, Role};

macro_rules! part {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates/ansible/", $name, ".yml"))
    };
}

/// The name under which the inventory has all that kubeadm starts on a node.
const KUBEADM: &str = "kubeadm";

pub struct Playbook {
    pub text: String,
    /// The inventory's groups that its plays name, with their hosts.
    pub groups: Vec<(String, Vec<String>)>,
}

impl Playbook {
    pub fn of(first_start: &[Step], cluster: &Cluster) -> Self {
        let mut playbook = Self { text: part!("start").into(), groups: Vec::new() };
        for steps in first_start.chunk_by(|a, b| a.title == b.title) {
            match (steps[0].on, steps[0].run.first()) {
                (Site::LoadBalancer, _) => playbook.add_once(part!("balancer")),
                (_, Some(Action::Api(ApiAction::Apply(_)))) => playbook.add_once(part!("objects")),
                (_, Some(Action::Api(ApiAction::Mark(..)))) => playbook.add_once(part!("marks")),
                _ => playbook.add_services(steps, cluster),
            }
        }
        // A first start may have no label to set, and a later run one to remove.
        playbook.add_once(part!("marks"));
        playbook
    }

    fn add_once(&mut self, play: &str) {
        if !self.text.contains(play) {
            self.text += play;
        }
    }

    /// The playbook also updates a running cluster, so a service is done on all hosts before the next begins.
    fn add_services(&mut self, steps: &[Step], cluster: &Cluster) {
        let mut services: Vec<(&str, Vec<String>)> = Vec::new();
        for step in steps {
            let is_kubeadm = step.run.iter().any(|action| matches!(action, Action::Kubeadm(_)));
            for &name in if is_kubeadm { &[KUBEADM] } else { &step.finishes[..] } {
                match services.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, hosts)) => hosts.extend_from_slice(&step.hosts),
                    None => services.push((name, step.hosts.clone())),
                }
            }
        }
        for (name, hosts) in services {
            if name == ETCD.name {
                self.add_once(part!("found-etcd"));
            } else if name == APISERVER.name || name == KUBEADM {
                self.add_once(part!("encryption"));
            }
            let is_worker =
                |host: &String| cluster.host(host).is_some_and(|host| !host.has(Role::ControlPlane));
            let is_for_nodes = NODE.iter().any(|service| service.name == name)
                || (name == KUBEADM && hosts.iter().all(is_worker));
            let serial = if is_for_nodes { "\"{{ clustergen_node_batch | default(1) }}\"" } else { "1" };
            let group = format!("clustergen_play_{}", self.groups.len() + 1);
            self.text +=
                &part!("play").replace("GROUP", &group).replace("SERIAL", serial).replace("NAME", name);
            self.groups.push((group, hosts));
        }
    }
}
