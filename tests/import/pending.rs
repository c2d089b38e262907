//! Between `import` and `render --swapped`, the only steps are those of the swap.

use serde_json::Value;

use crate::tree::{Tree, into_pod};

const WITH_A_WORKER: &str = "[hosts.w2]\naddresses = '192.0.2.32'\nroles = 'worker'\n[hosts.w1]";
const LAST_STEP: &str = "Record that the swap is done";

#[track_caller]
fn edit(tree: &Tree, from: &str, to: &str) {
    let spec = tree.read("new/spec.toml");
    assert!(spec.contains(from), "{from:?} is not in {spec}");
    tree.write("new/spec.toml", &spec.replacen(from, to, 1));
}

#[track_caller]
fn steps(tree: &Tree, command: &str) -> Value {
    let report = tree.succeed("new", &format!("{command} --format json"));
    serde_json::from_str::<Value>(&report).unwrap()["steps"].take()
}

#[track_caller]
fn assert_refused(tree: &Tree, command: &str, words: &str) {
    let before = tree.files("new");
    let run = tree.run("new", command);
    assert!(run.code == Some(2) && run.text.contains(words), "{command}: {}", run.text);
    assert!(!run.text.contains("--not-started"), "{}", run.text);
    assert!(tree.files("new") == before);
}

#[test]
fn an_edited_spec_gets_the_swap_for_its_own_files() {
    let tree = Tree::small();
    let imported = tree.import();
    for command in ["render", "diff", "render --running", "certs renew"] {
        assert_eq!(steps(&tree, command), imported.report["steps"], "{command}");
    }

    let policy = "/etc/kubernetes/policy.yaml";
    edit(&tree, "[hosts.cp1]", &format!("[scheduler.files]\n'{policy}' = {{ text = 'a: b' }}\n[hosts.cp1]"));
    for command in ["diff", "render"] {
        let steps = steps(&tree, command);
        let steps = steps.as_array().unwrap();
        let copies = |step: &&Value| step["copy"].as_array().unwrap().contains(&policy.into());
        assert_eq!(steps.iter().find(copies).unwrap()["title"], "Swap the control plane");
        assert_eq!(steps.last().unwrap()["title"], LAST_STEP);
    }
    tree.succeed("new", "render --check");
}

#[test]
fn a_new_worker_starts_once_the_control_plane_is_swapped_and_a_new_user_gets_a_kubeconfig() {
    for (install, control_plane, start) in [
        ("systemd", "restart kube-apiserver", "restart kubelet kube-proxy"),
        ("kubeadm", "phase control-plane", "kubeadm join --config"),
    ] {
        let tree = Tree::small();
        for program in ["kube-apiserver", "kube-controller-manager", "kube-scheduler"] {
            into_pod(&tree, "cp1", program, &[]);
        }
        let mut imported = tree.import_with(&format!("--install {install}"));
        let (spec, before) = (tree.read("new/spec.toml"), imported.report["steps"].take());
        edit(&tree, "[hosts.w1]", &format!("[users.alice]\n{WITH_A_WORKER}"));
        imported.report["steps"] = steps(&tree, "render");
        assert!(imported.position("cp1", control_plane) < imported.position("w2", start));
        assert!(imported.report["steps"].to_string().contains(LAST_STEP));
        assert!(tree.read("new/rendered/prod/users/alice.conf").contains("prod-alice"));

        tree.write("new/spec.toml", &spec);
        assert_eq!(steps(&tree, "render"), before);
    }
}

#[test]
fn what_needs_steps_of_its_own_waits_until_the_swap_is_recorded() {
    let tree = Tree::three();
    tree.import();
    let spec = tree.read("new/spec.toml");
    for (from, to, words) in [
        ("[hosts.w1]", "[hosts.renamed]", "removing a host or changing its address must wait"),
        ("192.0.2.13", "192.0.2.23", "its address must wait"),
        ("[\"worker\"]", "['worker', 'etcd']", "etcd's members must wait"),
        ("[\"worker\"]", "['worker', 'control-plane']", "control planes must wait"),
        ("api.example.test", "k8s.example.test", "endpoint must wait"),
        ("1.34.3", "1.33.4", "Kubernetes must wait"),
        ("3.5.16", "3.6.5", "etcd must wait"),
        ("10.244.0.0/16", "10.32.0.0/16", "pod range cannot change"),
    ] {
        edit(&tree, from, to);
        assert_refused(&tree, "render --running", words);
        tree.write("new/spec.toml", &spec);
    }
    for command in ["certs rotate ca", "export ansible", "render --running --wiped w1"] {
        assert_refused(&tree, command, "clustergen render --swapped");
    }
    tree.succeed("new", "export tar");

    assert_eq!(steps(&tree, "render --swapped"), Value::Array(Vec::new()));
    assert!(!tree.read("new/prod.lock").contains("swap"));
    edit(&tree, "[hosts.w1]", WITH_A_WORKER);
    assert_eq!(steps(&tree, "render")[0]["title"], "Start kubelet and kube-proxy");
    tree.succeed("new", "export ansible");
    tree.succeed("new", "certs rotate ca");
}

#[test]
fn a_guessed_pod_range_can_be_put_right() {
    let tree = Tree::small();
    let controllers = "etc/systemd/system/kube-controller-manager.service";
    tree.drop_lines("cp1", controllers, &["cluster-cidr", "allocate-node-cidrs", "node-cidr-mask"]);
    for host in ["cp1", "w1"] {
        tree.remove(host, "etc/systemd/system/kube-proxy.service");
    }
    tree.remove("cp1", "etc/kubernetes/kubeadm.yaml");
    tree.import().assert_lists("`network.pods` is a guess");
    edit(&tree, "10.244.0.0/16", "10.32.0.0/16");
    assert!(steps(&tree, "render").to_string().contains(LAST_STEP));
    assert!(tree.read("new/prod.lock").contains("10.32.0.0/16"));
}

#[test]
fn a_cluster_that_never_ran_needs_no_swap() {
    let tree = Tree::small();
    tree.import();
    assert_eq!(steps(&tree, "render --not-started")[0]["title"], "Copy each host's files");
    assert_eq!(steps(&tree, "render"), Value::Array(Vec::new()));
}
