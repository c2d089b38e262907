//! A cluster's later life, by following the steps that clustergen prints.

mod etcd;
pub mod executor;
mod jobs;
mod tools;
mod traffic;

use std::fs;

use executor::{Step, deployed, lint, steps_of};
use traffic::Traffic;

use crate::harness::Lab;
use crate::site::Site;

/// A running cluster with a client at work on it.
struct Year {
    traffic: Traffic,
    lab: Lab,
    site: Site,
    /// Whether some apiserver must answer at all times. A lone one cannot.
    is_redundant: bool,
}

impl Year {
    /// Follows the steps of the first start on empty hosts. `servers` are the endpoint, then each apiserver.
    fn begin(name: &str, spec: &str, servers: &[&str]) -> Self {
        let site = Site::render(spec);
        let lab = site.empty_lab(name);
        for step in steps_of(&site, "diff --not-started") {
            step.follow(&site, &lab, || {});
        }
        let traffic = Traffic::start(&site, &lab, servers);
        traffic.wait_for_a_write(&lab);
        Self { traffic, lab, site, is_redundant: servers.len() > 2 }
    }

    fn edit(&self, old: &str, new: &str) {
        let path = self.site.path().join("spec.toml");
        let spec = fs::read_to_string(&path).unwrap();
        assert!(spec.contains(old), "the spec has no {old:?}");
        fs::write(path, spec.replacen(old, new, 1)).unwrap();
    }

    /// Adds a host to the spec, and an empty machine to the lab.
    fn add_host(&mut self, name: &str, address: &str, role: &str) {
        self.edit("[hosts]\n", &format!("[hosts]\n{}", host_line(name, address, role)));
        self.lab.add_host(name, vec![address.parse().unwrap()]);
    }

    fn roll_out(&self, command: &str) -> Vec<Step> {
        self.roll_out_with(command, |_| {})
    }

    /// `by_hand` is called before each step, to do what its note asks.
    fn roll_out_with(&self, command: &str, by_hand: impl Fn(&Step)) -> Vec<Step> {
        let Self { site, lab, traffic, .. } = self;
        let steps = steps_of(site, command);
        assert!(!steps.is_empty(), "{command} has no steps");
        lint(site, &site.rendered(), command);
        // While members come and go, the hosts' lists do differ, and lint is right to say so.
        let stays_in_agreement = !command.contains("--running");
        for step in &steps {
            by_hand(step);
            if step.title == "Hand out the new kubeconfigs" {
                traffic::hand_out(site);
            }
            step.follow(site, lab, || {
                if stays_in_agreement && step.changes_files() {
                    lint(site, &deployed(site), &step.title);
                }
                if self.is_redundant {
                    assert_eq!(
                        traffic.outcomes("unanswered"),
                        [""; 0],
                        "no apiserver answered in {:?}",
                        step.title
                    );
                }
            });
        }
        lint(site, &deployed(site), "after the last step");
        traffic.wait_for_a_write(lab);
        steps
    }

    /// The members' names, each with its peer URL. None may be a learner or unstarted.
    fn members(&self) -> Vec<String> {
        let list = self.lab.host("cp1").sh("set -a; . /etc/etcd/etcdctl.env; etcdctl member list");
        let describe = |line: &str| match line.split(", ").collect::<Vec<_>>()[..] {
            [_, "started", name, peer_url, _, "false"] => format!("{name} {peer_url}"),
            _ => panic!("not a full member: {line}"),
        };
        let mut members: Vec<_> = list.lines().map(describe).collect();
        members.sort();
        members
    }

    fn end(self) {
        self.lab.check();
        self.traffic.finish(&self.lab);
    }
}

fn host_line(name: &str, address: &str, role: &str) -> String {
    format!("{name} = {{ addresses = [\"{address}\"], roles = [\"{role}\"] }}\n")
}
