//! The plan follows from what the hosts hold.

use serde_json::{Value, json};

use super::{HOSTS, INSTALLERS, running};
use crate::support::Site;

#[test]
fn a_cluster_that_was_started_by_hand_is_left_alone_over_one_connection_for_each_host() {
    for installer in INSTALLERS {
        let site = running(&format!("{installer}\nssh.user = \"ops\""));
        assert_eq!(site.dry_run().steps(), [] as [Value; 0]);
        let calls = site.read("hosts/calls");
        assert_eq!(HOSTS.map(|host| calls.matches(&format!(" -l ops {host} ")).count()), [1; 4], "{calls}");
        let (code, output, _) = site.over_ssh("status");
        assert!(code == 0 && output.contains("cp2   current  1.33.4      3.5.16  healthy"), "{output}");
    }
}

#[test]
fn bare_hosts_get_the_first_start_that_render_printed() {
    for installer in INSTALLERS {
        let site =
            Site::new(&format!("{}{installer}\nssh.balancers = [\"lb\"]\n", crate::support::spec(&HOSTS)));
        let printed = site.plan("render");
        site.roll_out();
        HOSTS.iter().for_each(|host| site.wipe(host));
        site.write("hosts/lb", "\n@@ program haproxy\n/usr/sbin/haproxy");
        let plan = site.dry_run();
        assert_eq!((plan.work(), &plan.0["problems"]), (printed.work(), &json!([])));
        assert_eq!(plan.steps(), printed.steps());
    }
}

#[test]
fn several_renders_are_caught_up_in_one_pass() {
    let site = running("");
    for line in ["kubelet.config.maxPods = 50", "apiserver.extra_sans = [\"more.example.test\"]"] {
        site.append(line);
        site.ok("render");
    }
    let apiservers = ["cp1", "cp2", "cp3"].map(|host| format!("Restart kube-apiserver: {host}"));
    assert_eq!(
        site.dry_run().work(),
        [&apiservers[..], &["Restart kubelet: cp1 cp2 cp3 w1".into()]].concat()
    );
}

#[test]
fn each_kind_of_hand_edit_gets_the_least_that_mends_it() {
    let restart = "Restart kube-scheduler: cp2";
    for (pattern, replacement, work, shown) in [
        (
            r"\w+(  /etc/systemd/system/kube-scheduler.service)",
            "0123456789abcdef0123456789abcdef$1",
            restart,
            "changed",
        ),
        (r"\w+  /etc/kubernetes/pki/scheduler.key", "", restart, "missing"),
        (
            r"600( 0 100 /etc/kubernetes/pki/scheduler.key)",
            "644$1",
            "Update files that need no restart: cp2",
            "owner or mode",
        ),
        (r"100( /etc/kubernetes/pki/scheduler.key)", "300$1", restart, "needs a restart"),
        (
            r"(unit kube-scheduler\s+LoadState=loaded\s+ActiveState=)active",
            "${1}failed",
            restart,
            "is stopped",
        ),
        (r"passing kube-scheduler", "", restart, "is unhealthy"),
    ] {
        let site = running("");
        site.change_host("cp2", pattern, replacement);
        assert_eq!(site.dry_run().work(), [work], "{pattern}");
        let (code, output, _) = site.over_ssh("status");
        assert!(code == 1 && output.contains(shown), "{output}");
    }
}

#[test]
fn a_control_plane_that_is_down_is_repaired_before_another_stops() {
    for installer in INSTALLERS {
        let site = running(installer);
        site.change_host("cp3", "passing kube-apiserver", "");
        site.append("apiserver.args.v = 2");
        site.ok("render");
        site.dry_run().assert_order(&[".13:6443/readyz", ".11:6443/readyz", ".12:6443/readyz"]);
    }
}

#[test]
fn a_kubelet_that_is_down_gets_its_certificate_before_its_pods_are_waited_for() {
    let site = running(INSTALLERS[1]);
    site.change_host("cp1", "passing kube(let|-apiserver)", "");
    site.ok("certs renew --host cp1");
    let step = site.dry_run().step("Update the control plane").to_string();
    assert!(step.contains("kubelet-client.key") && step.contains("restart kubelet\""), "{step}");
}

#[test]
fn a_wiped_host_waits_for_its_old_node_even_if_the_api_could_not_be_asked() {
    let site = running(INSTALLERS[1]);
    site.wipe("w1");
    site.dry_run().assert_order(&["misses the Nodes", "kubeadm join"]);
    HOSTS[..3].iter().for_each(|host| site.change_host(host, "passing kube-apiserver", ""));
    site.dry_run().assert_order(&["misses the Nodes", "kubeadm join"]);
}

#[test]
fn an_edited_object_is_applied_again() {
    let site = running("");
    site.write("hosts/api/api/v1/namespaces/kube-system/configmaps/coredns.json", "{}");
    assert_eq!(site.dry_run().work(), ["Apply the API objects"]);
}

#[test]
fn a_restart_that_an_interrupted_run_owes_is_made_up() {
    for installer in INSTALLERS {
        let site = running(installer);
        site.record("w1", "host.json", json!({ "owed": { "kubelet": "restart" } }));
        let plan = site.dry_run();
        assert!(plan.steps().len() == 1 && plan.step("systemctl restart kubelet")["hosts"] == json!(["w1"]));
    }
}

#[test]
fn a_kubeconfig_that_kubeadm_has_rewritten_is_no_drift_unless_it_leads_elsewhere() {
    let rotating = "kubelet.config.rotateCertificates = true";
    let (ours, own) = (
        "/etc/kubernetes/pki/kubelet-client.(crt|key)\n",
        "/var/lib/kubelet/pki/kubelet-client-current.pem\n",
    );
    for (more, pattern, replacement, is_drift) in [
        ("", "server: .*", "server: https://192.0.2.12:6443", false),
        ("", "server: .*", "server: https://192.0.2.99:6443", true),
        (rotating, &format!("(?<key>client-\\w+: ){ours}"), &format!("${{key}}{own}"), false),
        ("", &format!("(?<key>client-\\w+: ){ours}"), &format!("${{key}}{own}"), true),
    ] {
        let site = running(&format!("{}\n{more}", INSTALLERS[1]));
        site.change_host("cp2", r"\w+(  /etc/kubernetes/kubelet.conf)", "0123456789abcdef0123456789abcdef$1");
        site.change_host("cp2", pattern, replacement);
        assert_eq!(site.dry_run().steps().len(), usize::from(is_drift), "{replacement}");
    }
}

#[test]
fn an_unreachable_worker_is_reported_and_holds_nothing_up() {
    let site = running("");
    site.switch_off("w1");
    site.append("kubelet.config.maxPods = 50");
    site.ok("render");
    assert_eq!(site.dry_run().step("restart kubelet")["hosts"], json!(["cp1", "cp2", "cp3"]));
    assert_eq!(site.dry_run().find("w1"), None);
    for command in ["apply --dry-run", "status"] {
        let (code, output, errors) = site.over_ssh(command);
        assert!(code == 1 && (output + &errors).contains("host w1 port 22: No route"), "{command}");
    }
}

#[test]
fn an_upgrade_names_every_missing_program_and_waits_for_the_new_kubelets_pods() {
    let site = running(INSTALLERS[1]);
    site.edit("1.33.4", "1.34.3");
    site.ok("render");
    let plan = site.dry_run();
    let problem = |name| format!("cp1, cp2, cp3 and w1: install {name} 1.34.3, in place of 1.33.4");
    assert_eq!(plan.0["problems"], json!(["kubeadm", "kubelet"].map(problem)));
    plan.assert_order(&["snapshot save", "upgrade apply", "upgrade node --", "Restart the kubelet"]);
    for step in [plan.step("upgrade apply"), plan.step("Restart the kubelet")] {
        assert!(
            ["drained first", "kube-apiserver-cp1"].iter().all(|part| step.to_string().contains(part)),
            "{step}"
        );
    }
}
