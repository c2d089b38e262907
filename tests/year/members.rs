//! etcd's membership.

use crate::support::{Site, host, spec, texts};

/// The state in a host's env file, then each member that it lists with the end of its address.
fn initial(site: &Site, host: &str) -> String {
    let env = site.output(&format!("hosts/{host}/etc/etcd/etcd.env"));
    let value = |name| env.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let members = value("ETCD_INITIAL_CLUSTER=").replace("https://192.0.2.", "").replace(":2380", "");
    format!("{} {members}", value("ETCD_INITIAL_CLUSTER_STATE="))
}

#[test]
fn a_change_of_members_asks_whether_the_cluster_runs() {
    let site = Site::rendered(&["cp1"], "");
    site.append(&(host("e2") + &host("e3")));
    for command in ["render", "diff", "certs renew", "certs rotate ca"] {
        site.refuses(command, "e2 joins, e3 joins");
    }
    site.refuses("render", "--running");
    site.refuses("render", "--not-started");
    assert_eq!(site.plan("render --not-started").find("member add"), None);
    for host in ["cp1", "e2", "e3"] {
        assert_eq!(initial(&site, host), "new cp1=11,e2=22,e3=23");
    }
}

#[test]
fn one_member_grows_to_three_one_at_a_time() {
    let site = Site::rendered(&["cp1"], "");
    site.append(&(host("e2") + &host("e3")));
    let plan = site.plan("render --running");
    plan.assert_order(&[
        "the members that the lock records",
        "snapshot save",
        "member add e2 --peer-urls=https://192.0.2.22:2380 --learner",
        "Give e2 its vote",
        "member add e3 --peer-urls=https://192.0.2.23:2380 --learner",
        "Give e3 its vote",
        "restart kube-apiserver",
    ]);
    assert!(!plan.outline().contains(&"cp1: Restart etcd".to_owned()));
    assert_eq!(initial(&site, "e2"), "existing cp1=11,e2=22");
    assert_eq!(initial(&site, "e3"), "existing cp1=11,e2=22,e3=23");
    site.ok("lint");
    assert!(site.plan("render").changed().is_empty());
    site.ok("render --check");

    // When it joins again, the third is a member too.
    site.ok("render --running --wiped e2");
    assert_eq!(initial(&site, "e2"), "existing cp1=11,e2=22,e3=23");
}

#[test]
fn a_dead_member_is_removed_before_its_replacement_is_added() {
    let site = Site::rendered(&["cp1", "cp2", "e3"], "");
    site.edit(&host("e3"), &host("e4"));
    let plan = site.plan("render --running");
    plan.assert_order(&[
        "snapshot save",
        "member remove",
        "member add e4",
        "restart etcd",
        "member promote",
        "restart kube-apiserver",
    ]);
    assert!(plan.step("member remove").to_string().contains("192.0.2.23"));
    assert!(
        plan.steps()
            .iter()
            .filter(|step| texts(&step["hosts"]) == ["e3"])
            .all(|step| step["optional"] == true)
    );
    assert_eq!(initial(&site, "e4"), "existing cp1=11,cp2=12,e4=24");
    assert!(!site.path("rendered/prod/hosts/e3").exists());
    site.ok("lint");
}

#[test]
fn a_wiped_host_leaves_and_joins_under_its_name() {
    let site = Site::rendered(&["cp1", "cp2", "cp3"], "");
    let plan = site.plan("render --running --wiped cp1");
    plan.assert_order(&[
        "member remove",
        "member.old",
        "member add cp1",
        "member promote",
        "enable kube-apiserver",
        "enable kubelet",
    ]);
    assert_eq!(texts(&plan.step("member remove")["hosts"]), ["cp2"]);
    assert_eq!(initial(&site, "cp1"), "existing cp1=11,cp2=12,cp3=13");
}

#[test]
fn a_member_keeps_its_data_at_a_new_address() {
    let site = Site::rendered(&["cp1", "e2", "e3"], "");
    site.edit("192.0.2.23", "192.0.2.99");
    site.refuses("render", "e3 changes its address");
    let plan = site.plan("render --running");
    plan.assert_order(&[
        "snapshot save",
        "can spare a member",
        "member update",
        "restart etcd",
        "restart kube-apiserver",
    ]);
    assert_eq!([plan.find("member remove"), plan.find("member.old")], [None, None]);
    site.ok("lint");
}

#[test]
fn a_lone_member_moves_first_and_is_told_after() {
    let site = Site::rendered(&["cp1"], "");
    site.edit("192.0.2.11", "192.0.2.99");
    site.plan("render --running").assert_order(&["restart etcd", "member update", "restart kube-apiserver"]);
}

#[test]
fn members_leave_down_to_one() {
    let site = Site::rendered(&["cp1", "e2", "e3"], "");
    for leaving in ["e3", "e2"] {
        site.edit(&host(leaving), "");
        let plan = site.plan("render --running");
        plan.assert_order(&[
            "snapshot save",
            "member remove",
            "disable --now etcd",
            "restart kube-apiserver",
        ]);
        assert_eq!(plan.find("Both members must be running").is_some(), leaving == "e2");
    }
    assert_eq!(initial(&site, "cp1"), "existing cp1=11");
}

#[test]
fn what_would_lose_quorum_is_refused() {
    let site = Site::rendered(&["cp1", "e2", "e3"], "");
    site.refuses("render --running --wiped e2 --wiped e3", "would lose quorum");
    for hosts in [&["cp1"][..], &["cp1", "e4", "e5"]] {
        site.write("spec.toml", spec(hosts));
        site.refuses("render --running", "leaves 1 of 3 members, and it needs 2");
    }
    site.write("spec.toml", spec(&["cp1", "e2"]).replace("192.0.2.22", "192.0.2.99"));
    site.refuses("render --running", "would lose quorum");

    let lone = Site::rendered(&["cp1"], "");
    lone.refuses("render --running --wiped cp1", "restore a snapshot");
    lone.write("spec.toml", spec(&["cp2"]));
    lone.refuses("render --running", "would lose quorum");

    let five = Site::rendered(&["cp1", "e2", "e3", "e4", "e5"], "");
    five.write("spec.toml", spec(&["cp1", "e2", "e3"]));
    five.plan("render --running").assert_order(&["Remove e4", "Remove e5"]);
}

#[test]
fn a_member_is_not_pointed_away_from_its_data() {
    let site = Site::rendered(&["cp1", "e2", "e3"], "");
    site.edit("[\"192.0.2.23\"]", "[\"192.0.2.23\"], etcd.data_dir = \"/data/etcd\"");
    site.refuses("render --running", "would start without its data");
    site.plan("render --running --wiped e3").assert_order(&[
        "member remove",
        "/data/etcd/member",
        "member add",
    ]);
}

#[test]
fn an_etcd_without_learners_adds_a_voter() {
    let site = Site::new(&spec(&["cp1", "e2"]).replace("1.33.4", "1.15.12").replace("3.5.16", "3.3.10"));
    site.ok("render");
    site.append(&host("e3"));
    let plan = site.plan("render --running");
    assert!(plan.find("member add e3").is_some());
    assert_eq!([plan.find("--learner"), plan.find("promote")], [None, None]);
}
