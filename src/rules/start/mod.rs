//! Whether each process gets past its own start-up checks, as far as those are the same in every release.

mod combinations;
mod essentials;
mod etcd;
mod host;
mod kubelet;
mod pod;

use crate::finding::{Finding, Rule};
use crate::model::Cluster;
use crate::release::Program;

pub const RULES: [&[&Rule]; 6] =
    [combinations::RULES, etcd::RULES, kubelet::RULES, pod::RULES, host::RULES, essentials::RULES];

pub(super) fn check(cluster: &Cluster) -> Vec<Finding> {
    let mut findings = host::check(cluster);
    for running in cluster.processes() {
        findings.extend(combinations::check(running));
        findings.extend(pod::check(running));
        match running.program {
            Program::Etcd => findings.extend(etcd::check(running)),
            Program::Kubelet => findings.extend(kubelet::check(running)),
            _ => {}
        }
    }
    findings.extend(combinations::people(cluster).chain(essentials::check(cluster)));
    findings
}
