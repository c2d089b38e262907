//! etcd's members change from the list that etcd itself gives.

use serde_json::json;

use super::running;
use crate::support::host;

const CONTROL_PLANES: [&str; 3] = ["cp1", "cp2", "cp3"];

#[test]
fn a_wiped_member_and_a_learner_both_join_afresh() {
    for is_wiped in [true, false] {
        let site = running("");
        if is_wiped {
            site.wipe("cp1");
        } else {
            CONTROL_PLANES.iter().for_each(|host| site.change_host(host, "(cp1, .*)false", "${1}true"));
            site.change_host("cp1", "passing etcd", "");
        }
        let plan = site.dry_run();
        plan.assert_order(&[
            "snapshot save",
            "member remove",
            "member.old",
            "member add",
            "STATE=existing",
            "promote",
        ]);
        assert_eq!(plan.step("member remove")["hosts"], json!(["cp2"]));
    }
}

#[test]
fn a_member_that_works_leaves_last_and_a_dead_one_first() {
    for is_dead in [true, false] {
        let site = running("");
        let known =
            json!({ "cp3": { "address": "192.0.2.13", "services": ["etcd", "kubelet", "kube-apiserver"] } });
        site.record("cp1", "cluster.json", json!({ "hosts": known }));
        site.record(
            "cp3",
            "host.json",
            json!({ "services": { "etcd": {}, "kubelet": {}, "kube-apiserver": {} } }),
        );
        site.write("hosts/cp4", site.read("hosts/cp2"));
        site.wipe("cp4");
        site.edit(&host("cp3"), &host("cp4"));
        site.ok("render --running");
        if is_dead {
            site.switch_off("cp3");
            site.dry_run().assert_order(&[
                "ss -K dst 192.0.2.13",
                "member remove",
                "member add",
                "Restart kube-apiserver",
                "delete node cp3",
            ]);
        } else {
            site.dry_run().assert_order(&[
                "member add",
                "Restart kube-apiserver",
                "member remove",
                "drain",
                "delete node cp3",
            ]);
        }
        assert_eq!(site.dry_run().find("Wipe cp3").is_some(), is_dead);
    }
}

#[test]
fn a_member_that_is_down_is_repaired_before_another_stops() {
    let site = running("");
    site.change_host("cp3", "passing etcd", "");
    site.ok("certs renew");
    let work = site.dry_run().work();
    let restarts: Vec<_> = work.iter().filter_map(|line| line.strip_prefix("Restart etcd: ")).collect();
    assert_eq!((work[0].as_str(), restarts), ("Take a snapshot of etcd: cp1", vec!["cp3", "cp1", "cp2"]));
}

#[test]
fn the_others_are_checked_before_a_member_gets_new_files_and_a_new_list_restarts_none() {
    let site = running("");
    site.ok("certs renew --host cp2");
    site.dry_run().assert_order(&[
        "snapshot save",
        "other members are healthy",
        "restart etcd",
        "last 10 snapshots",
    ]);

    site.roll_out();
    site.switch_off("cp3");
    site.edit(&host("cp3"), "");
    site.ok("render --running");
    let plan = site.dry_run();
    plan.assert_order(&["member remove", "delete node cp3", "Wipe cp3"]);
    assert_eq!(plan.find("restart etcd"), None);
}

#[test]
fn an_alarm_is_no_lost_quorum() {
    let site = running("");
    CONTROL_PLANES
        .iter()
        .for_each(|host| site.change_host(host, "passing etcd", "alarms\nmemberID:1 alarm:NOSPACE"));
    site.apply_refuses("alarm NOSPACE");
}

#[test]
fn without_a_quorum_all_members_are_updated_before_any_is_checked() {
    let site = running("");
    CONTROL_PLANES.iter().for_each(|host| site.change_host(host, "@@ (passing etcd|members)", "@@ "));
    site.ok("certs renew");
    assert_eq!(site.dry_run().work()[1..3], ["Restart etcd: cp1 cp2 cp3", "Check etcd: cp1 cp2 cp3"]);
}

#[test]
fn lost_data_is_never_replaced_by_a_new_etcd() {
    for wiped in [&CONTROL_PLANES[1..], &CONTROL_PLANES] {
        let site = running("");
        site.change_host("cp1", "@@ (passing etcd|members)", "@@ ");

        wiped.iter().for_each(|host| site.wipe(host));
        site.apply_refuses("clustergen restore");
    }
}

#[test]
fn a_restore_reads_the_snapshot_before_it_stops_anything() {
    let site = running("");
    let database = |value: &str| [&[0; 16][..], &0xED0C_DAED_u32.to_le_bytes(), value.as_bytes()].concat();
    for (bytes, complaint) in
        [(b"gzip".to_vec(), "no snapshot of etcd"), (database("k8s:enc:secretbox:v1:other:"), "lacks")]
    {
        site.write("etcd.db", bytes);
        let (code, _, errors) = site.over_ssh("restore etcd.db --yes");
        assert!(code == 2 && errors.contains(complaint), "{errors}");
    }
    site.write("etcd.db", database(""));
    let (_, output, errors) = site.over_ssh("restore etcd.db --dry-run --format json");
    let plan = crate::support::Plan(serde_json::from_str(&output).expect(&errors));
    plan.assert_order(&[
        "snapshot restore",
        "Stop the control plane",
        "Stop etcd",
        "member.old",
        "Check etcd",
    ]);
}
