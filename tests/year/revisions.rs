//! The lock's revision, by which `apply` tells an older render from a newer one.

use clustergen::cluster::lock::{Lock, Revision};

use crate::support::{Site, assert_same};

fn revision(site: &Site) -> Revision {
    Lock::parse(&site.read("prod.lock")).unwrap().revision
}

fn forget_revision(site: &Site) {
    let mut lock = Lock::parse(&site.read("prod.lock")).unwrap();
    lock.revision = Revision::default();
    site.write("prod.lock", lock.to_text());
    assert!(!site.read("prod.lock").contains("revision"));
}

#[test]
fn it_goes_up_with_each_change_for_the_hosts_even_one_back() {
    let site = Site::rendered(&["cp1", "w1"], "");
    let first = revision(&site);
    assert_eq!(first.number, 1);

    site.append("kubelet.config.maxPods = 50");
    site.ok("render");
    assert!(revision(&site).number == 2 && revision(&site).digest != first.digest);
    site.edit("kubelet.config.maxPods = 50", "");
    site.ok("render");
    assert_eq!((revision(&site).number, revision(&site).digest), (3, first.digest.clone()));
    assert!(revision(&site).follows(&first));

    site.edit("3.5.16", "3.5.21");
    site.ok("render");
    site.ok("certs renew --host w1");
    assert_eq!(revision(&site).number, 5);
    site.ok("certs renew --user admin");
    assert_eq!(revision(&site).number, 5);
}

#[test]
fn rendering_again_changes_nothing_with_or_without_one() {
    for has_revision in [true, false] {
        let site = Site::rendered(&["cp1", "w1"], "");
        if !has_revision {
            forget_revision(&site);
        }
        let before = site.tree("");
        site.ok("render --check");
        site.ok("render");
        std::fs::remove_dir_all(site.path("rendered")).unwrap();
        site.ok("render");
        assert_same(&before, &site.tree(""));
    }
}

#[test]
fn a_lock_without_one_gains_it_with_the_first_change() {
    for (old, new) in [("schema = 1", "schema = 1\nkubelet.config.maxPods = 50"), ("3.5.16", "3.5.21")] {
        let site = Site::rendered(&["cp1", "w1"], "");
        forget_revision(&site);
        site.edit(old, new);
        site.ok("render");
        assert_eq!(revision(&site).number, 1);
    }
}

#[test]
fn a_lock_of_another_render_is_out_of_date() {
    let site = Site::rendered(&["cp1", "w1"], "");
    let lock = site.read("prod.lock");
    site.append("kubelet.config.maxPods = 50");
    site.ok("render");
    site.write("prod.lock", lock);
    let (code, output, _) = site.run("render --check");
    assert!(code == 1 && output.contains("out of date: prod.lock"), "{output}");
}
