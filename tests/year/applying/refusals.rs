//! What `apply` will not do.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{INSTALLERS, running};
use crate::support::Site;

#[test]
fn a_host_of_another_cluster_or_under_another_name() {
    let site = running("");
    site.write("hosts/w1", running("").read("hosts/w1"));
    site.apply_refuses("w1 belongs to another cluster");
    for (record, reason) in
        [(json!({ "cluster": "other" }), "another cluster"), (json!({ "host": "cp1" }), "set up as cp1")]
    {
        site.roll_out();
        site.record("w1", "host.json", record);
        site.apply_refuses(reason);
    }
}

#[test]
fn a_control_plane_that_does_not_answer() {
    let site = running("");
    site.switch_off("cp2");
    site.apply_refuses("cannot reach cp2: ssh: connect to host cp2");
}

#[test]
fn an_older_render_or_a_colleagues_other_one_unless_told() {
    for (number, reason) in [(3, "older than render 3"), (2, "another render 2"), (1, "another render 1")] {
        let site = running("");
        site.ok("certs renew --host w1");
        site.record("cp3", "cluster.json", json!({ "revision": { "number": number, "digest": "theirs" } }));
        site.apply_refuses(reason);
        assert_eq!(site.over_ssh("apply --dry-run --allow-older").0, 0);
    }
}

#[test]
fn a_stage_that_the_hosts_have_not_been_through() {
    for secret in ["ca", "etcd-ca", "front-proxy-ca", "service-account", "encryption"] {
        let site = running("");
        for stage in ["trust-both", "switch", "drop-old"] {
            site.ok(&format!("certs rotate {secret} --to {stage}"));
            assert!(site.dry_run().find("Restart kube-apiserver").is_some(), "{secret} at {stage}");
            if stage != "drop-old" {
                let hasty = Site::new("");
                site.tree("").iter().for_each(|(path, bytes)| hasty.write(path, bytes));
                fs::remove_file(hasty.path("hosts/bin/ssh")).unwrap();
                symlink(site.path("hosts/bin/ssh"), hasty.path("hosts/bin/ssh")).unwrap();
                hasty.ok(&format!("certs rotate {secret}"));
                hasty.apply_refuses("never had the stage before it");
            }
            site.roll_out();
        }
    }
}

#[test]
fn a_minor_release_that_they_have_not_been_through() {
    for installer in INSTALLERS {
        let site = running(installer);
        for (old, new) in [("1.33.4", "1.34.3"), ("1.34.3", "1.35.0")] {
            site.edit(old, new);
            site.ok("render");
        }
        site.apply_refuses("cannot skip a minor release on its way to 1.35.0");
    }
}

#[test]
fn but_a_worker_that_was_away_catches_up() {
    let site = running("");
    let away = site.read("hosts/w1");
    site.ok("certs rotate ca");
    site.ok("certs rotate ca");
    site.roll_out();
    site.write("hosts/w1", away);
    assert_eq!(site.dry_run().work(), ["Restart kubelet and kube-proxy: w1"]);
}

#[test]
fn to_go_on_without_an_answer() {
    let site = running("");
    site.ok("certs renew --host w1");
    let (code, output, errors) = site.over_ssh("apply");
    assert!(code == 2 && errors.contains("--yes") && output.contains("Restart kubelet"), "{output}{errors}");
}
