//! `render --no-keys`, and `diff` without the key store.

use std::fs;

use super::{KUBEADM, MAX_PODS};
use crate::sealed::{Person, recipients};
use crate::support::{Site, assert_same, host};

const TOKENS: &str = r#"apiserver.files."/etc/tokens.csv" = { source = "tokens.csv", private = true }"#;

/// The mate renders and commits, the holder pulls, and the holder's render must leave every public byte.
#[track_caller]
fn assert_holder_agrees(holder: &Site, mate: &Site, flags: &str) {
    let render = format!("render --no-keys {flags}");
    let foreseen = mate.plan(format!("diff {flags}").trim_end());
    let plan = mate.plan(render.trim_end());
    assert!(!plan.steps().is_empty() && plan.steps() == foreseen.steps());
    assert_eq!(foreseen.notes(), "");
    mate.ok("render --check");
    mate.ok("lint");
    mate.commit();
    holder.git(&format!("pull --ff-only {} main", mate.path("").display()));
    assert!(holder.plan("render").steps().is_empty());
    assert_same(&mate.public(), &holder.public());
}

#[test]
fn the_holder_then_changes_no_public_byte() {
    for installer in ["", KUBEADM] {
        let holder = Site::committed(
            &["cp1", "e2", "e3", "w1", "w2"],
            &format!("{installer}\nusers.al.groups = [\"ops\"]"),
        );
        let mate = holder.git_clone();
        mate.append(&format!("{MAX_PODS}\napiserver.args.v = 4"));
        mate.edit("1.33.4", "1.34.3");
        assert_holder_agrees(&holder, &mate, "");
        for gone in [host("w2"), host("e3"), "users.al.groups = [\"ops\"]".into()] {
            mate.edit(&gone, "");
        }
        assert_holder_agrees(&holder, &mate, "--running");
        assert!(
            !holder.path("rendered/prod/hosts/w2").exists() && !mate.path("prod.secrets/store.toml").exists()
        );

        fs::remove_dir_all(holder.path("rendered")).unwrap();
        holder.ok("render");
        assert_same(&mate.public(), &holder.public());
        holder.ok("certs renew --host w1");
        assert!(!holder.read("prod.secrets/store.toml").contains("hosts/w2/"));
    }
}

#[test]
fn what_needs_keys_is_named_and_nothing_is_written() {
    let inline = r#"apiserver.files."/etc/inline" = { text = "one", private = true }"#;
    let holder = Site::committed(&["cp1", "w1"], &format!("{KUBEADM}\n{inline}"));
    let mate = holder.git_clone();
    let spec = mate.read("spec.toml");
    let added = |line: &str| format!("{spec}{line}\n");
    let cases = [
        (added(&host("w2")), "to issue hosts/w2/"),
        (added("users.al.groups = [\"ops\"]"), "to issue users/al.crt"),
        (added("apiserver.extra_sans = [\"x.example.test\"]"), "pki/apiserver.crt"),
        (added("pki.key = \"rsa-2048\""), "to issue hosts/cp1/"),
        (added("apiserver.port = 8443"), "scheduler.conf"),
        (added(TOKENS), "the private hosts/cp1/etc/tokens.csv"),
        (added(&recipients(&[&Person::new()])), "pki.recipients"),
        (spec.replace("test:6443", "test:443"), "users/admin.conf"),
        (spec.replace("\"one\"", "\"two\""), "the private hosts/cp1/etc/inline"),
        (spec.replace(", private = true", ""), "hosts/cp1/etc/inline"),
    ];
    for (spec, reason) in cases {
        mate.write("spec.toml", spec);
        mate.refuses("render --no-keys", reason);
    }
    mate.refuses("diff", "whoever holds the key store prod.secrets");

    mate.write("spec.toml", added(MAX_PODS));
    assert_holder_agrees(&holder, &mate, "");
    holder.ok("certs renew --user admin");
    mate.write("rendered/prod/users/admin.crt", holder.output("users/admin.crt"));
    mate.refuses("render --no-keys", "to issue users/admin.crt");
    fs::remove_file(mate.path("rendered/prod/hosts/cp1/etc/kubernetes/pki/ca.crt")).unwrap();
    mate.refuses("render --no-keys", "lacks CA certificates");
    fs::remove_dir_all(mate.path("rendered")).unwrap();
    mate.refuses("render --no-keys", "holds no render");
    Site::new(&spec).refuses("render --no-keys", "a first render makes the CAs");
}

#[test]
fn an_encrypted_store_names_its_recipients() {
    let alice = Person::new();
    let mate = Site::committed(&["cp1"], &recipients(&[&alice])).git_clone();
    mate.append(MAX_PODS);
    mate.refuses("render", "--no-keys");
    assert!(mate.ok("diff").contains("+maxPods: 50"));
    mate.ok("render --no-keys");
    let public = mate.public();
    mate.ok(&alice.runs("render"));
    assert_same(&public, &mate.public());
    mate.append(&host("w1"));
    mate.refuses("render --no-keys", &alice.recipient);
}

#[test]
fn a_private_source_need_not_be_there_and_private_files_stay() {
    let holder = Site::committed(&["cp1", "w1"], "");
    holder.write("tokens.csv", "swordfish,robot,1\n");
    holder.append(TOKENS);
    holder.commit_after("render");
    let mate = holder.git_clone();
    mate.append(MAX_PODS);
    assert_holder_agrees(&holder, &mate, "");
    mate.edit("\"tokens.csv\"", "\"other.csv\"");
    mate.refuses("render --no-keys", "the private hosts/cp1/etc/tokens.csv");

    holder.write("tokens.csv", "marlin,robot,1\n");
    holder.refuses("render --no-keys", "the private hosts/cp1/etc/tokens.csv");
    holder.edit(TOKENS, "");
    holder.ok("render --no-keys");
    let rendered = "rendered/prod/hosts/cp1/etc/tokens.csv";
    assert!(holder.path(rendered).exists() && !holder.public().contains_key(rendered));
    holder.ok("render");
    assert!(!holder.path(rendered).exists());
}
