//! Bare machines, and what keeps them from becoming nodes.

use serde_json::{Value, json};
use time::OffsetDateTime;

use super::{HOSTS, hosts};
use crate::machines::whole;
use crate::support::{Site, texts};

/// Its hosts have nothing, and its folder everything.
fn bare() -> Site {
    let site = whole("");
    site.edit("\"upstream\"", "\"stock\"");
    site.ok("render --not-started");
    hosts::start(&site.path("rendered/prod"), &site.path("hosts"));
    std::fs::remove_dir_all(site.path("hosts/api")).unwrap();
    for (host, address) in HOSTS.into_iter().zip([11, 12, 13, 31]) {
        let machine = format!(
            "processor=x86_64\nsystem=fedora\nnow={}\nmemory=4000000\nfree /var/lib=9000000\n\
             cgroups=cgroup2fs\nsystemd=yes\nlistens=0016",
            OffsetDateTime::now_utc().unix_timestamp()
        );
        let survey = format!("\n@@ addresses\n2: eth0 inet 192.0.2.{address}/24\n@@ machine\n{machine}\n");
        site.write(&format!("hosts/{host}"), survey);
    }
    let listed: Value = serde_json::from_str(&site.ok("downloads --format json")).unwrap();
    for program in listed["programs"].as_array().unwrap() {
        site.write(&format!("stock/{}", program["path"].as_str().unwrap()), "#!/bin/sh");
    }
    site.write("stock/images/pause.tar", "an archive");
    site
}

fn problems(site: &Site) -> String {
    texts(&site.dry_run().0["problems"]).join("\n")
}

#[test]
fn bare_hosts_get_everything_in_order() {
    let site = bare();
    std::fs::remove_file(site.path("stock/3.5.16/etcdutl")).unwrap();
    assert_eq!(problems(&site), "");
    let order =
        ["Fetch", "need containerd", "Copy each", "restart kubernetes-host", "images import", "Start etcd"];
    site.dry_run().assert_order(&order);
}

#[test]
fn every_problem_of_every_host_is_told_at_once() {
    let site = bare();
    let faults = [
        ("w1", "system=.*", "system=alpine ", "w1: the distribution alpine"),
        ("cp3", "system=.*", "system=rocky rhel centos", "cp3: its distribution has no containerd"),
        ("w1", "now=.*", "now=1000", "w1: its clock is"),
        ("w1", "listens=0016", "listens=280A", "w1: port 10250 is in use"),
        ("cp1", "listens=0016", "listens=2813", "cp1: port 10259 is in use"),
        (
            "w1",
            "systemd=yes",
            "systemd=yes\ncni=10-flannel.conflist",
            "w1: /etc/cni/net.d/10-flannel.conflist would",
        ),
        ("w1", "x86_64", "riscv64", "not for riscv64"),
        ("cp1", "memory=.*", "memory=1000000", "cp1: it has 976 MiB of memory"),
        ("cp1", "lib=.*", "lib=1024", "cp1: /var/lib has 1 MiB free"),
        ("cp1", "systemd=yes", "containerd=1.5.9", "cp1: containerd 1.5.9 and the kubelet"),
        ("cp2", "/24", "/30", "cp2: the address 192.0.2.10 is to float, but lies outside"),
        ("cp2", "/30", "/30", "cp2: cp1 is on none of its networks"),
        ("cp3", "/24", "/24\n2: eth0 inet 192.0.2.10/32", "cp3: it has the address 192.0.2.10 already"),
    ];
    faults.iter().for_each(|(host, pattern, replacement, _)| site.change_host(host, pattern, replacement));
    std::fs::remove_file(site.path("stock/1.33.4/kube-scheduler")).unwrap();
    site.write("stock/1.33.4/kubelet.sha256", format!("{}\r\n", "0".repeat(64)));
    site.write("stock/3.5.16/etcd", "<html>");
    let of_folder =
        ["lacks 1.33.4/kube-scheduler", "kubelet does not match its checksum", "etcd is no program"];
    let told = problems(&site);
    for problem in faults.map(|(.., problem)| problem).iter().chain(&of_folder) {
        assert!(told.contains(problem), "{problem:?} is not in:\n{told}");
    }
}

#[test]
fn the_bridge_takes_any_network_that_a_route_puts_on_the_link() {
    let site = bare();
    site.change_host("w1", "/24", "/28");
    assert!(problems(&site).contains("w1: cp1 is on none of its networks"));
    site.change_host("w1", "systemd=yes", "systemd=yes\nlink=192.0.2.0/24");
    assert_eq!(problems(&site), "");
}

#[test]
fn what_a_download_takes_is_installed_first_or_asked_for() {
    let site = bare();
    site.edit("\"stock\"", "\"upstream\"");
    site.ok("render --not-started");
    let plan = site.dry_run();
    for text in ["need tar", "need ca-certificates", "from_upstream"] {
        assert_eq!(plan.find(text), Some(0), "{text}");
    }
    site.edit("system.prepare = true", "");
    site.ok("render --not-started");
    assert!(problems(&site).contains("w1: install ca-certificates"), "{}", problems(&site));
}

#[test]
fn a_folder_that_falls_short_says_how() {
    let site = bare();
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_ustar());
    header.set_size(2000);
    archive.append_data(&mut header, "layer", &[1; 2000][..]).unwrap();
    let archive = archive.into_inner().unwrap();
    site.write("stock/images/pause.tar", &archive);
    assert_eq!(problems(&site), "");
    site.write("stock/images/pause.tar", &archive[..1500]);
    site.write("stock/SHA256SUMS", format!("{}  -\n", "0".repeat(64)));
    for problem in ["pause.tar is cut short", "SHA256SUMS lists none"] {
        assert!(problems(&site).contains(problem), "{problem}");
    }
    assert_eq!(site.dry_run().find("no `images/*.tar`"), None);
    std::fs::remove_file(site.path("stock/images/pause.tar")).unwrap();
    assert_eq!(site.dry_run().find("no `images/*.tar`"), Some(0));
    assert!(site.ok("downloads").contains("no images/*.tar"));
}

#[test]
fn the_hosts_remember_the_plugin_and_the_floating_address() {
    let site = super::running("network.plugin = \"calico\"");
    let on_hosts = site.read("hosts/cp1");
    site.record("cp1", "cluster.json", json!({ "install": "systemd", "plugin": "flannel" }));
    site.dry_run().assert_order(&["Uninstall flannel", "Install calico"]);
    site.write("hosts/cp1", on_hosts);
    site.record(
        "cp1",
        "cluster.json",
        json!({ "install": "systemd", "floating": ["192.0.2.10:8443", 6443] }),
    );
    site.apply_refuses("once keepalived has stopped");
}

#[test]
fn cgroup_v1_is_refused_by_the_releases_that_exit_on_it() {
    let site = bare();
    site.change_host("w1", "cgroup2fs", "tmpfs");
    assert_eq!(problems(&site), "");
    site.edit("1.33.4", "1.35.0");
    site.ok("render --not-started");
    assert!(problems(&site).contains("w1: the kubelet 1.35.0 exits on cgroup v1"));
}

#[test]
fn status_tells_the_age_of_the_newest_snapshot() {
    let site = bare();
    for (ages, is_overdue) in [([9000, 7300], false), ([90_000, 73_000], true)] {
        for (host, age) in ["cp1", "cp2"].into_iter().zip(ages) {
            site.change_host(host, "(?s)(@@ snapshot.*)?$", &format!("@@ snapshot {age}\n/b/{age}.db\n"));
        }
        let backup =
            &serde_json::from_str::<Value>(&site.over_ssh("status --format json").1).unwrap()["backup"];
        assert_eq!((&backup["host"], &backup["age_seconds"]), (&"cp2".into(), &ages[1].into()));
        assert_eq!(backup["overdue"], is_overdue);
    }
}
