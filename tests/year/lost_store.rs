//! `certs recover`: a key store that is rebuilt from the hosts.

use std::collections::BTreeSet;

use crate::support::{Certificate, PKI, Site, assert_same, differences, host};

const HOSTS: [&str; 4] = ["cp1", "cp2", "cp3", "w1"];
const KUBEADM: &str = "cluster.install = \"kubeadm\"";
const STORE_ONLY: &str = "pki.ca_keys = \"store-only\"";

/// A clone without secrets, with what `collect` takes off these hosts in `found/`.
fn lost(site: &Site, hosts: &[&str]) -> Site {
    let clone = site.fresh_clone();
    hosts.iter().for_each(|name| collect(site, name, &clone, " --with-keys"));
    clone
}

fn collect(site: &Site, name: &str, into: &Site, flags: &str) {
    let root = site.path(&format!("rendered/prod/hosts/{name}"));
    into.ok(&format!("collect --root {} --name {name} --out found{flags}", root.display()));
}

/// Recovers and renders, which must leave the hosts alone. Returns what the first printed.
#[track_caller]
fn recover_without_a_step(site: &Site, clone: &Site) -> String {
    let printed = clone.ok("certs recover found");
    clone.ok("render --check");
    let plan = clone.plan("render");
    assert!(plan.outline().iter().all(|step| step == "Hand out the new kubeconfigs"), "{:?}", plan.outline());
    assert!(
        plan.changed().iter().all(|path| path.starts_with("users/") || *path == "README.md"),
        "{:?}",
        plan.changed()
    );
    assert_same(&site.tree("rendered/prod/hosts"), &clone.tree("rendered/prod/hosts"));
    assert!(!printed.contains("PRIVATE KEY"));
    printed
}

/// Three stages, in each of which a host trusts what its neighbours show, before and after they take that stage.
#[track_caller]
fn rotate(site: &Site, secret: &str, authority: &str, leaf: &str) {
    let read = |name: &str| Certificate::all(site.output(&format!("hosts/cp1/{PKI}/{name}.crt")));
    for _ in 0..3 {
        let (trusted, shown) = (read(authority), read(leaf));
        site.ok(&format!("certs rotate {secret}"));
        assert!(trusted.iter().any(|ca| read(leaf)[0].is_issued_by(ca)));
        assert!(read(authority).iter().any(|ca| shown[0].is_issued_by(ca)));
    }
    assert_eq!(read(authority).len(), 1);
}

#[test]
fn the_hosts_keep_their_files_and_nothing_restarts() {
    for (more, gone) in [
        (String::new(), "etcd-ca front-proxy-ca"),
        (KUBEADM.into(), "etcd-ca"),
        (STORE_ONLY.into(), "ca etcd-ca front-proxy-ca"),
        (format!("{KUBEADM}\n{STORE_ONLY}"), "ca etcd-ca front-proxy-ca"),
    ] {
        let site = Site::rendered(&HOSTS, &format!("{more}\nusers.alice.groups = \"ops\""));
        let clone = lost(&site, &HOSTS);
        clone.refuses("render", "clustergen certs recover");
        let printed = recover_without_a_step(&site, &clone);
        let named =
            printed.lines().filter_map(|line| line.strip_prefix("- The key of the ")?.split('.').next());
        assert_eq!(named.collect::<Vec<_>>().join(" "), gone);
        assert!(printed.contains("alice"), "{printed}");
        let id = |site: &Site| {
            site.read("prod.lock").lines().find(|line| line.starts_with("id =")).map(str::to_owned)
        };
        assert_eq!(id(&site).unwrap(), id(&clone).unwrap());

        assert!(clone.read("prod.lock").contains("number = 2\n"));

        // The same change takes the same steps as it would have.
        for site in [&site, &clone] {
            site.append("scheduler.args.v = 3");
        }
        assert_eq!(clone.plan("render").steps(), site.plan("render").steps());
        assert_eq!(clone.plan("certs rotate etcd-ca").steps(), site.plan("certs rotate etcd-ca").steps());
        clone.ok("certs rotate etcd-ca --to not-started");

        clone.refuses("certs renew", "was lost with the key store");
        rotate(&clone, "etcd-ca", "etcd/ca", "etcd/peer");
        rotate(&clone, "front-proxy-ca", "front-proxy-ca", "front-proxy-client");
        rotate(&clone, "ca", "ca", "apiserver");
        assert!(!clone.ok("certs renew").contains("is lost"));
        clone.ok("lint rendered");
        clone.refuses("certs recover found", "is not lost");
    }
}

#[test]
fn what_the_remaining_keys_can_issue_is_issued() {
    let site = Site::rendered(&HOSTS, "");
    let clone = lost(&site, &["cp1", "cp2", "cp3"]);
    assert!(clone.ok("certs recover found").contains("Keys of w1. The next render issues"));
    clone.append(&host("w2"));
    let plan = clone.plan("render");
    let touched: BTreeSet<_> =
        plan.changed().iter().filter_map(|path| path.strip_prefix("hosts/")?.split('/').next()).collect();
    assert_eq!(touched, ["w1", "w2"].into());
    clone.append(&host("e4"));
    clone.refuses("render --running", "key of the etcd-ca for hosts/e4/");
}

#[test]
fn the_output_folder_may_be_all_that_is_left() {
    let more = "kubelet.files.\"/etc/login\" = { source = \"login\", private = true }";
    let site = Site::new(&format!("{}{STORE_ONLY}\n{more}\n", crate::support::spec(&HOSTS)));
    site.write("login", "open sesame");
    site.ok("render");
    let before = site.tree("rendered/prod");
    std::fs::remove_dir_all(site.path("prod.secrets")).unwrap();
    assert!(!site.ok("certs recover rendered/prod/hosts").contains("users"));
    site.ok("lint");
    assert!(site.ok("render").contains("is up to date"));
    assert!(
        differences(&before, &site.tree("rendered/prod")).iter().all(|path| path.starts_with(".clustergen/"))
    );
}

#[test]
fn without_the_output_folder_the_hosts_show_what_was_rendered() {
    for (installer, change, restarted) in
        [("", "", 0), (KUBEADM, "", 0), ("", "hosts.w2.kubelet.args.v = 3", 1)]
    {
        let site = Site::rendered(&HOSTS, &format!("{installer}\nhosts.w2.addresses = \"192.0.2.32\""));
        let clone = lost(&site, &["cp1", "cp2", "cp3", "w1", "w2"]);
        std::fs::remove_dir_all(clone.path("rendered")).unwrap();
        clone.append(change);
        clone.ok("certs recover found");
        let plan = clone.plan("render");
        let on_hosts: Vec<_> = plan.outline().into_iter().filter(|step| step.contains(": ")).collect();
        assert!(
            on_hosts.len() == restarted && on_hosts.iter().all(|step| step.starts_with("w2:")),
            "{on_hosts:?}"
        );
        let changed = differences(&site.tree("rendered/prod/hosts"), &clone.tree("rendered/prod/hosts"));
        assert_eq!(changed.len(), restarted);
    }
}

#[test]
fn an_old_backup_gives_the_keys_that_no_host_has() {
    let site = Site::rendered(&["cp1"], STORE_ONLY);
    let backup = site.read("prod.secrets/store.toml");
    site.ok("certs renew");
    let clone = lost(&site, &["cp1"]);
    assert!(clone.ok("certs recover found").contains("do not work until the ca rotation begins"));
    assert!(clone.plan("render").steps().is_empty());
    clone.write("found/store.toml", backup);
    assert!(!recover_without_a_step(&site, &clone).contains("The key of"));
    clone.ok("certs renew");
}

#[test]
fn a_folder_under_another_name_and_with_other_line_ends_will_do() {
    let site = Site::rendered(&HOSTS, KUBEADM);
    let clone = site.fresh_clone();
    for (path, bytes) in site.tree("rendered/prod/hosts") {
        clone.write(&format!("found/old-{path}"), String::from_utf8(bytes).unwrap().replace('\n', "\r\n"));
    }
    recover_without_a_step(&site, &clone);
}

#[test]
fn a_host_that_was_left_out_can_be_added_or_given_up() {
    let site = Site::rendered(&HOSTS, "");
    let [later, never] = [(); 2].map(|()| lost(&site, &["cp1", "cp2", "w1"]));
    for clone in [&later, &never] {
        assert!(clone.ok("certs recover found").contains("Keys of cp3, from a CA whose key is lost"));
        clone.refuses("render", "for hosts/cp3/");
    }
    collect(&site, "cp3", &later, " --with-keys");
    recover_without_a_step(&site, &later);

    never.edit(&host("cp3"), "");
    never.ok("render --running");
    rotate(&never, "front-proxy-ca", "front-proxy-ca", "front-proxy-client");
    rotate(&never, "etcd-ca", "etcd/ca", "etcd/peer");
    never.append(&host("cp3"));
    never.ok("render --running");
}

#[test]
fn a_store_that_is_lost_in_a_rotation() {
    for secret in ["ca", "etcd-ca", "service-account", "encryption"] {
        for stages in [1, 2] {
            let site = Site::rendered(&["cp1"], "");
            (0..stages).for_each(|_| _ = site.ok(&format!("certs rotate {secret}")));
            let clone = lost(&site, &["cp1"]);
            let starts_over = recover_without_a_step(&site, &clone).contains("starts over");
            assert_eq!(
                starts_over,
                secret == "etcd-ca" || (stages == 1 && secret != "encryption"),
                "{secret}"
            );
            if !starts_over && secret != "encryption" {
                clone.refuses(&format!("certs rotate {secret} --to trust-both"), "cannot go back");
            }
            let left = if starts_over { 3 } else { 3 - stages };
            (1..left).for_each(|_| _ = clone.ok(&format!("certs rotate {secret}")));
            let last = clone.ok(&format!("certs rotate {secret}"));
            assert!(last.contains("has reached `drop-old`") && !clone.read("prod.lock").contains("others"));
            clone.ok("lint rendered");
        }
    }
}

#[test]
fn keys_that_are_not_the_locks_are_refused() {
    let (site, stranger) = (Site::rendered(&["cp1", "w1"], ""), Site::rendered(&["cp1", "w1"], ""));
    let reason = "do not hold the private ca key that the lock records";
    let clone = site.fresh_clone();
    collect(&stranger, "cp1", &clone, " --with-keys");
    clone.refuses("certs recover found", reason);
    lost(&site, &["w1"]).refuses("certs recover found", reason);
    let clone = site.fresh_clone();
    collect(&site, "cp1", &clone, "");
    clone.refuses("certs recover found", reason);
    clone.refuses("certs recover nowhere", "is not a folder");

    let clone = lost(&site, &["cp1"]);
    let config = site.output("hosts/cp1/etc/kubernetes/encryption.yaml");
    let secret = config.split("secret: ").nth(1).unwrap().lines().next().unwrap();
    clone.write("found/x/etc/kubernetes/encryption.yaml", config.replace(secret, &"A".repeat(32)));
    clone.refuses("certs recover found", "differs from another copy");
}

#[test]
fn a_store_that_may_be_whole_is_never_replaced() {
    let site = Site::rendered(&["cp1"], "");
    site.refuses("certs recover rendered/prod/hosts", "is not lost");
    site.write("prod.secrets/store.toml", "damaged");
    site.refuses("certs recover rendered/prod/hosts", "move it away");
    std::fs::remove_file(site.path("prod.lock")).unwrap();
    site.refuses("certs recover rendered/prod/hosts", "there is no lock");
}
