//! The whole node: what is rendered for it, what lint says of that, and the steps of each change.

mod changes;
mod rendered;
mod scripts;

use crate::support::Site;

const HOSTS: [&str; 4] = ["cp1", "cp2", "cp3", "w1"];
pub const WHOLE: &str = "system.prepare = true\nprograms.source = \"upstream\"\nnetwork.plugin = \"bridge\"\n\
                         balancer.kind = \"keepalived\"\netcd.backup.keep = 2\n";
const KUBEADM: &str = "cluster.install = \"kubeadm\"";

/// A site whose spec asks for everything, rendered.
pub fn whole(more: &str) -> Site {
    let site = Site::new(&format!("{}{WHOLE}{more}\n", crate::support::spec(&HOSTS)));
    site.edit("api.example.test:6443", "192.0.2.10:8443");
    site.ok("render");
    site
}
