//! What the machines lack for a plan. All of it is told at once, before anything changes.

use std::collections::{BTreeMap, BTreeSet};

use super::machine::Inspection;
use super::{Drift, Found, Survey, Wanted};
use crate::base::prose;
use crate::cluster::plan::action::Action;
use crate::cluster::plan::{Lack, Need, Site, Step};
use crate::cluster::render::services::{KUBELET, Service};
use crate::cluster::spec::Host;
use crate::cluster::supply;

/// A program that a host must have.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Demand<'a> {
    name: &'a str,
    version: Option<String>,
    /// A rendered unit names it in /usr/local/bin.
    is_in_unit: bool,
}

/// A line for each problem, with the hosts that have it.
pub(super) fn problems(
    wanted: Wanted<'_>,
    found: &Found,
    drifts: &BTreeMap<String, Drift>,
    steps: &[Step],
    mut shortages: BTreeMap<String, Vec<String>>,
) -> Vec<String> {
    let mut demands: BTreeMap<&str, BTreeSet<Demand<'_>>> = BTreeMap::new();
    let tool = |name| Demand { name, version: None, is_in_unit: false };
    let kubeadm = || Demand { version: Some(wanted.cluster.kubernetes.to_string()), ..tool("kubeadm") };
    for step in steps.iter().filter(|step| step.on == Site::Hosts) {
        for host in step.hosts.iter().filter(|host| wanted.cluster.host(host).is_some()) {
            let demands = demands.entry(host).or_default();
            demands.extend(step.programs.iter().filter(|one| one.name == "etcdutl").map(|_| tool("etcdutl")));
            demands.extend(step.run.iter().chain(&step.check).filter_map(|action| match action {
                Action::Kubeadm(_) => Some(kubeadm()),
                Action::Pod(_) => Some(tool("crictl")),
                _ => None,
            }));
        }
    }
    let mut hosts_by_problem: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for host in &wanted.cluster.hosts {
        let Some((survey, drift)) = found.surveys.get(&host.name).zip(drifts.get(&host.name)) else {
            continue;
        };
        let mut demands = demands.remove(host.name.as_str()).unwrap_or_default();
        // A restart takes up whatever version lies there.
        for one in wanted
            .services_on(&host.name)
            .iter()
            .filter(|one| drift.of(one.service.name).need != Need::Nothing)
        {
            let is_unit = one.service.is_unit(wanted.cluster.install);
            for &name in one.service.programs.iter().filter(|_| is_unit || one.service == KUBELET) {
                let is_its_own = name == one.service.name;
                demands.insert(Demand {
                    name,
                    version: is_its_own.then(|| one.version.clone()),
                    is_in_unit: is_unit && is_its_own,
                });
            }
            demands.insert(tool("curl"));
            if !is_unit && one.service != KUBELET {
                demands.extend([kubeadm(), tool("crictl")]);
            }
        }
        let mut problems = shortages.remove(&host.name).unwrap_or_default();
        problems.extend(unsupplied(wanted, host, survey, drift, demands));
        problems.extend(Inspection { wanted, found, host, survey, drift }.problems());
        if !survey.addresses.is_empty() && !survey.addresses.contains(&host.address) {
            problems.push(format!("the machine does not have the address {}", host.address));
        }
        problems
            .into_iter()
            .for_each(|problem| hosts_by_problem.entry(problem).or_default().push(&host.name));
    }
    if steps.iter().any(|step| step.on == Site::LoadBalancer) {
        for (name, survey) in &found.balancers {
            tool("haproxy")
                .problem(survey)
                .into_iter()
                .for_each(|problem| hosts_by_problem.entry(problem).or_default().push(name));
        }
    }
    hosts_by_problem
        .into_iter()
        .map(|(problem, hosts)| format!("{}: {problem}", prose::list(hosts)))
        .collect()
}

/// What the host needs, and the spec does not have it get.
fn unsupplied(
    wanted: Wanted<'_>,
    host: &Host,
    survey: &Survey,
    drift: &Drift,
    demands: BTreeSet<Demand<'_>>,
) -> Vec<String> {
    let cluster = wanted.cluster;
    let all = Lack::of(cluster, wanted.lock.cluster.etcd.version, host, |_| true);
    let is_supplied = |name: &str| {
        all.binaries.iter().any(|binary| binary.name == name)
            || all.packages.iter().any(|one| one.debian == name)
    };
    let demands = demands.iter().filter(|demand| !is_supplied(demand.name));
    let mut problems: Vec<String> = demands.filter_map(|demand| demand.problem(survey)).collect();
    let is_due =
        |service: &Service| service.program().is_none() && drift.of(service.name).need != Need::Nothing;
    let packages = supply::packages(cluster, host, is_due).into_iter();
    let missing = packages.filter(|package| !cluster.prepares_hosts && !survey.supplies.has_package(package));
    problems.extend(missing.map(|package| format!("install {}", package.debian)));
    problems
}

impl Demand<'_> {
    fn problem(&self, survey: &Survey) -> Option<String> {
        let Self { name, version, is_in_unit } = self;
        let place = if *is_in_unit { " in /usr/local/bin" } else { "" };
        let wanted =
            version.as_ref().map_or_else(|| (*name).to_owned(), |version| format!("{name} {version}"));
        let program = survey
            .programs
            .get(*name)
            .filter(|program| !is_in_unit || program.path.starts_with("/usr/local/bin/"));
        match (program.map(|program| program.version), version) {
            (None, _) => Some(format!("install {wanted}{place}")),
            (Some(None), Some(_)) => {
                Some(format!("install {wanted}{place}; the one there does not tell its version"))
            }
            (Some(Some(there)), Some(version)) if there.to_string() != *version => {
                Some(format!("install {wanted}{place}, in place of {there}"))
            }
            _ => None,
        }
    }
}
