//! How each change to a node takes effect.

use super::{HOSTS, KUBEADM, whole};
use crate::support::{Site, host};

#[test]
fn an_upgrade_fetches_first_and_places_each_program_at_its_restart() {
    for (install, first) in [("", "1.34.3/kube-apiserver; do"), (KUBEADM, "1.34.3/kubeadm; do")] {
        let site = whole(install);
        site.edit("1.33.4", "1.34.3");
        let plan = site.plan("render");
        plan.assert_order(&["v1.34.3/bin/linux", first, "1.34.3/kubelet; do"].map(|text| {
            if install.is_empty() && text.contains("kubelet") {
                "1.34.3/kube-proxy 1.34.3/kubelet; do"
            } else {
                text
            }
        }));
        assert_eq!(plan.find("v1.34.3/bin/linux"), Some(0));
        assert_eq!(plan.find("3.5.16/etcd"), None);
    }
}

#[test]
fn a_new_cgroup_driver_reaches_runtime_and_kubelet_in_one_step() {
    for install in ["", KUBEADM] {
        let site = whole(install);
        site.append("kubelet.config.cgroupDriver = \"cgroupfs\"\napiserver.args.event-ttl = \"2h\"");
        let plan = site.plan("render");
        let with_runtime =
            plan.steps().iter().map(ToString::to_string).filter(|it| it.contains("containerd/config.toml"));
        let with_runtime = Vec::from_iter(with_runtime);
        assert!(!with_runtime.is_empty());
        for step in with_runtime {
            assert!(step.contains("restart containerd kubelet") && step.contains("drain"), "{step}");
        }
        plan.assert_order(&["kube-apiserver", "restart containerd"]);
    }
}

#[test]
fn a_plugin_that_is_replaced_is_uninstalled() {
    for (new, is_replaced) in [("bridge", true), ("calico", true), ("none", false)] {
        let site = whole("");
        site.edit("\"bridge\"", "\"flannel\"");
        site.ok("render");
        site.edit("\"flannel\"", &format!("\"{new}\""));
        let plan = site.plan("render");
        let told = ["Uninstall flannel", "Drain and reboot cp1"].map(|text| plan.find(text).is_some());
        assert_eq!(told, [is_replaced; 2], "{:#?}", plan.outline());
    }
}

#[test]
fn a_new_node_gets_routes_and_moves_no_other_slice() {
    let site = whole("");
    let before = site.output("hosts/w1/etc/cni/net.d/10-pods.conflist");
    site.append(&host("cp0").replace("2.10", "2.9"));
    let plan = site.plan("render --running");
    assert_eq!(site.output("hosts/w1/etc/cni/net.d/10-pods.conflist"), before);
    assert!(site.output("hosts/w1/etc/kubernetes/pod-routes").contains("10.244.9.0/24 via 192.0.2.9"));
    assert!(site.output("hosts/cp1/etc/haproxy/haproxy.cfg").contains("192.0.2.9:6443"));
    plan.assert_order(&[
        "Fetch",
        "need keepalived",
        "member add",
        "reload-or-restart haproxy",
        "Start kube-apiserver",
    ]);
    assert!(plan.outline().contains(&"w1: Restart pod-routes".to_owned()), "{:#?}", plan.outline());
}

#[test]
fn a_node_that_leaves_keeps_its_route_until_it_is_drained() {
    let site = whole("");
    site.edit(&host("w1"), "");
    site.plan("render").assert_order(&["restart pod-routes", "Move the pods off", "pod-routes prune"]);
}

#[test]
fn a_node_keeps_its_runtime_when_the_spec_lets_go_of_it() {
    let site = whole("");
    site.edit("system.prepare = true", "");
    let plan = site.plan("render");
    assert_eq!([plan.find("containerd"), plan.find("sysctl.d"), plan.find("kubernetes-host")], [None; 3]);
}

#[test]
fn a_unit_among_the_files_restarts_its_own_service_alone() {
    let cases = [
        ("tidy.timer", "restart tidy.timer"),
        ("chrony.service.d/a.conf", "restart chrony"),
        ("kubelet.service.d/a.conf", "restart kubelet"),
        ("etcd.service.d/a.conf", "restart etcd"),
    ];
    for (path, restart) in cases {
        let line =
            format!("etcd.files.\"/etc/systemd/system/{path}\".text = \"[Unit]\\nDescription=one\\n\"");
        let site = Site::rendered(&HOSTS, &line);
        let removal = line.replace("one", "two");
        for (old, new) in
            [("=one", "=two"), (&removal, "")].into_iter().take(if path.ends_with(".conf") { 2 } else { 1 })
        {
            site.edit(old, new);
            let plan = site.plan("render");
            let step = plan.step(restart).to_string();
            assert!(step.find("daemon-reload").is_some_and(|at| at < step.find(restart).unwrap()), "{step}");
            let others = cases.iter().filter(|(_, other)| *other != restart);
            assert!(others.into_iter().all(|(_, other)| plan.find(other).is_none()), "{:#?}", plan.outline());
        }
    }
}

#[test]
fn units_that_stand_in_for_packages_stay_with_their_programs() {
    let site = whole(&format!("{KUBEADM}\ncontainerd.version = \"1.7.28\""));
    site.edit("1.7.28", "1.7.29");
    let plan = site.plan("render");
    assert_eq!(plan.find("1.7.29/ctr; do"), plan.find("restart containerd"));
    site.edit("programs.source = \"upstream\"", "");
    site.edit("containerd.version = \"1.7.29\"", "");
    assert_eq!(site.plan("render").find("/etc/systemd/system/"), None);
}
