//! `diff --from`: a reviewer without secrets gets the steps that the author got.

use std::fs;

use super::{KUBEADM, MAX_PODS};
use crate::support::{Certificate, Site, host, spec};

/// Runs `command` and commits. A clone must then give the same, told no more than `flags`.
#[track_caller]
fn assert_repeats(site: &Site, command: &str, flags: &str) {
    let printed = site.plan(command);
    site.commit();
    let again = site.git_clone().plan(format!("diff --from HEAD~1 {flags}").trim_end());
    assert!(!printed.steps().is_empty(), "{command}");
    for key in ["steps", "changes", "first_start"] {
        assert_eq!(again.0[key], printed.0[key], "{key} of {command}");
    }
}

#[test]
fn settings_hosts_upgrades_and_renewals_for_both_installers() {
    for installer in ["", KUBEADM] {
        let site = Site::committed(&["cp1", "w1"], installer);
        site.append(&format!("{MAX_PODS}\n{}", host("w2")));
        assert_repeats(&site, "render", "");
        site.edit(&host("w1"), "");
        site.edit("1.33.4", "1.34.3");
        assert_repeats(&site, "render", "");
        assert_repeats(&site, "certs renew --host cp1", "");
    }
}

#[test]
fn every_stage_of_a_rotation_and_none_skipped() {
    let site = Site::committed(&["cp1"], "");
    for secret in ["encryption", "ca"] {
        (0..3).for_each(|_| assert_repeats(&site, &format!("certs rotate {secret}"), ""));
        for behind in [2, 3] {
            site.refuses(
                &format!("diff --from HEAD~{behind}"),
                &format!("the {secret} rotation skips a stage"),
            );
        }
    }
}

#[test]
fn changes_of_etcds_members() {
    let site = Site::committed(&["cp1", "cp2", "e3"], "");
    assert_repeats(&site, "render --running --wiped e3", "--running --wiped e3");
    assert!(site.plan("diff --from HEAD~1").notes().contains("--wiped HOST"));
    assert_repeats(&site, "render --running --wiped cp1", "");
    for member in ["e4", "e5"] {
        site.append(&host(member));
        assert_repeats(&site, "render --running", "");
    }
    site.refuses("diff --from HEAD~2", "in several rounds");
    site.edit(&host("e3"), "");
    site.edit("192.0.2.24", "192.0.2.29");
    assert_repeats(&site, "render --running", "");
}

#[test]
fn a_renewal_after_expiry() {
    let site = Site::committed(&["cp1", "e2", "e3"], "pki.lifetime = \"1s\"");
    Certificate::first(site.output("users/admin.crt")).wait_for_expiry();
    site.edit("\"1s\"", "\"90d\"");
    assert_repeats(&site, "certs renew", "");
}

#[test]
fn a_first_start_in_a_subfolder_and_a_move_out_of_it() {
    let site = Site::new("");
    fs::remove_file(site.path("spec.toml")).unwrap();
    site.git("init -b main");
    site.commit();
    let path = "k8s[eu]/main.toml";
    site.write(path, spec(&["cp1"]));
    assert_eq!(site.plan(&format!("diff {path} --from HEAD")).0["first_start"], true);
    assert_repeats(&site, &format!("render {path}"), path);
    site.write(path, spec(&["cp1", "e2", "e3"]));
    assert_repeats(&site, &format!("render {path} --not-started"), path);

    fs::rename(site.path("k8s[eu]"), site.path("moved")).unwrap();
    site.write("moved/main.toml", site.read("moved/main.toml") + MAX_PODS);
    assert_repeats(&site, "render moved/main.toml", "moved/main.toml");
}

#[test]
fn several_renders_and_an_edit_that_is_not_rendered_add_up() {
    let site = Site::committed(&["cp1", "w1"], "");
    site.append(MAX_PODS);
    site.commit_after("render");
    site.append("apiserver.args.v = 4");
    let clone = site.git_clone();
    clone.append("apiserver.args.v = 4");
    clone.plan("diff --from HEAD~1").assert_order(&["restart kube-apiserver", "restart kubelet"]);
    assert!(clone.ok("diff --from HEAD~1").contains("+maxPods: 50"));

    [&site, &clone].iter().for_each(|site| site.append(&host("w2")));
    clone.refuses("diff --from HEAD~1", "needs the key store");
    assert!(site.plan("diff --from HEAD~1").find("w2").is_some());
}

#[test]
fn a_bad_revision_is_named() {
    let site = Site::committed(&["cp1"], "");
    for revision in ["nowhere", "HEAD~9", "HEAD:spec.toml", "HEAD..HEAD", "--output=x", "^HEAD"] {
        site.refuses(&format!("diff --from={revision}"), "git knows no commit");
    }
    Site::rendered(&["cp1"], "").refuses("diff --from HEAD", "in no git repository");
    assert_eq!(site.ok("diff --from main"), "No file changes.\n");
}
