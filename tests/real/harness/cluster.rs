//! From a rendered site to hosts in a lab.

use std::fs;
use std::net::IpAddr;
use std::time::Duration;

use super::boot::{Failure, PATIENCE};
use super::host::Host;
use super::lab::Lab;
use super::programs::Release;
use crate::site::Site;

impl Site {
    /// The spec's hosts and its balancer, with programs installed but no file copied and nothing running.
    pub fn empty_lab(&self, name: &str) -> Lab {
        let spec = self.spec();
        // kubeadm pairs some releases with an etcd that no package source has.
        let etcd =
            spec["etcd"]["version"].as_str().filter(|version| version.starts_with("3.4")).unwrap_or("3.5");
        let release = Release::new(spec["cluster"]["kubernetes"].as_str().unwrap(), etcd);
        let mut lab = Lab::new(name, self.path(), self.rendered().join("users/super-admin.conf"), release);
        for name in spec["hosts"].as_object().unwrap().keys() {
            lab.add_host(name, self.addresses(name));
        }
        if let Some(endpoint) = spec["cluster"]["endpoint"].as_str() {
            let name =
                endpoint.rsplit_once(':').map_or(endpoint, |(name, _port)| name).trim_matches(['[', ']']);
            let is_it =
                |host: &Host| host.name == name || name.parse().is_ok_and(|ip| host.addresses.contains(&ip));
            if !lab.hosts.iter().any(is_it) {
                lab.add_balancer(name);
            }
        }
        lab
    }

    pub fn addresses(&self, host: &str) -> Vec<IpAddr> {
        serde_json::from_value(self.spec()["hosts"][host]["addresses"].take()).unwrap()
    }

    /// Copy all of a host's rendered files to it.
    pub fn deliver(&self, host: &Host) {
        host.copy(&self.host(&host.name), &["."]);
    }

    /// A cluster that has passed every probe. `name` is the folder for its logs.
    #[track_caller]
    pub fn boot(&self, name: &str) -> Lab {
        let (lab, verdict) = self.try_boot(name, PATIENCE);
        lab.expect(verdict);
        lab
    }

    pub fn try_boot(&self, name: &str, patience: Duration) -> (Lab, Result<(), Failure>) {
        let lab = self.empty_lab(name);
        lab.hosts.iter().for_each(|host| self.deliver(host));
        if let (Some(balancer), Ok(config)) =
            (&lab.balancer, fs::read(self.rendered().join("load-balancer/haproxy.cfg")))
        {
            balancer.write("/etc/haproxy/haproxy.cfg", &config);
        }
        let objects = self.rendered().join("cluster");
        let verdict = lab.boot(Some(objects.strip_prefix(self.path()).unwrap()), patience);
        (lab, verdict)
    }
}
