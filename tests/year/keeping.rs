//! No key and no step is lost to a failed run or an odd folder. `tests/real/crashes.rs` tries every moment of a run.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use crate::support::{Site, assert_same};

const STORE: &str = "prod.secrets/store.toml";

#[test]
fn steps_that_could_not_be_printed_come_again_and_no_stage_is_skipped() {
    let site = Site::rendered(&["cp1"], "");
    lose_the_output(&site, "certs rotate ca");
    let again = site.plan("certs rotate ca");
    assert!(again.notes().contains("is at `trust-both`") && again.find("restart kube-apiserver").is_some());
    assert!(site.plan("certs rotate ca").notes().contains("is at `switch`"));
}

fn lose_the_output(site: &Site, command: &str) {
    let full = File::options().write(true).open("/dev/full").unwrap();
    assert_eq!(site.command(command).stdout(full).output().unwrap().status.code(), Some(2));
}

#[test]
fn unprinted_steps_outlive_a_second_failure_and_hold_up_other_rotations() {
    let site = Site::rendered(&["cp1"], "");
    lose_the_output(&site, "certs rotate ca");
    std::fs::create_dir(site.path("prod.secrets/.new")).unwrap();
    assert_eq!(site.command("certs renew").output().unwrap().status.code(), Some(2));
    std::fs::remove_dir(site.path("prod.secrets/.new")).unwrap();
    for rotation in ["certs rotate etcd-ca", "certs rotate ca --to switch"] {
        site.refuses(rotation, "interrupted before it printed its steps");
    }
    assert!(site.plan("render").find("restart kube-apiserver").is_some());
}

#[test]
fn a_wiped_host_is_set_up_once_even_after_an_interrupted_run() {
    let site = Site::rendered(&["cp1", "w1"], "");
    let wiped = "render --running --wiped w1";
    let set_ups = |site: &Site| {
        let printed = site.command(wiped).output().unwrap().stdout;
        String::from_utf8(printed).unwrap().matches("systemctl enable kubelet").count()
    };
    for interrupted in ["certs renew", wiped] {
        lose_the_output(&site, interrupted);
        assert_eq!(set_ups(&site), 1, "after {interrupted}");
    }
}

#[test]
fn an_encrypted_store_that_is_not_the_locks_is_left_alone() {
    let site = Site::rendered(&["cp1"], "");
    site.write("prod.secrets/store.toml.age", "a backup");
    site.ok("certs renew");
    assert_eq!(site.read("prod.secrets/store.toml.age"), "a backup");
}

#[test]
fn a_manifest_of_a_newer_format_is_refused() {
    let (site, manifest) = (Site::rendered(&["cp1"], ""), "rendered/prod/.clustergen/manifest");
    site.write(manifest, site.read(manifest).replace("\nformat 1\n", "\nformat 2\n"));
    site.refuses("render", "from a newer clustergen");
}

#[test]
fn what_a_killed_run_left_goes_even_if_nothing_changes() {
    let site = Site::rendered(&["cp1"], "");
    let before = site.tree("");
    site.write("prod.secrets/.new", site.read(STORE));
    site.write("prod.lock.new", site.read("prod.lock"));
    symlink("nowhere", site.path("rendered/prod/.clustergen/local/scratch")).unwrap();
    site.ok("render");
    assert_same(&before, &site.tree(""));
}

#[test]
fn a_store_that_is_a_symlink_is_not_cut_off_from_its_target() {
    let site = Site::rendered(&["cp1"], "");
    let (lock, store) = (site.read("prod.lock"), site.read(STORE));
    fs::rename(site.path(STORE), site.path("backed-up")).unwrap();
    symlink("../backed-up", site.path(STORE)).unwrap();
    let (code, _, errors) = site.run("certs renew");
    assert!(code == 2 && errors.contains("is a symlink"), "{errors}");
    assert!(site.path(STORE).is_symlink() && site.read(STORE) == store && site.read("prod.lock") == lock);
    assert!(site.plan("render").steps().is_empty());
}

#[test]
fn a_path_that_is_not_utf_8_is_refused_before_any_key_is_made() {
    let site = Site::new("");
    let folder = site.path("").join(OsStr::from_bytes(b"m\xff"));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("spec.toml"), crate::support::spec(&["cp1"])).unwrap();
    let output = site.command("render").arg(&folder).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("is not UTF-8"));
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}
