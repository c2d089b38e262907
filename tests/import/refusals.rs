//! Trees that cannot be imported. Each refusal names its cause, and leaves the folder empty.

use std::fs;

use crate::tree::{APISERVER, ENCRYPTION, ETCD_ENV, Tree};

#[track_caller]
fn refused(tree: &Tree, options: &str, words: &[&str]) {
    let run = tree.run("new", &format!("import ../old {options}"));
    assert_eq!(run.code, Some(2), "{}", run.text);
    assert!(words.iter().all(|word| run.text.contains(word)), "{}", run.text);
    assert_eq!(fs::read_dir(tree.path("new")).unwrap().count(), 0);
}

#[test]
fn missing_keys() {
    for (path, cause) in [
        ("hosts/cp1/etc/kubernetes/pki/ca.key", "private key of the ca "),
        ("etcd_ca.pem", "private key of the etcd-ca "),
        ("hosts/cp1/etc/kubernetes/pki/ca.crt", "/etc/kubernetes/pki/ca.crt, is not in the tree"),
        ("hosts/cp1/etc/kubernetes/pki/sa.key", "service-account key"),
        ("hosts/cp1/etc/kubernetes/encryption.yaml", "encryption config of cp1"),
        ("hosts/cp1/etc/etcd/etcd.env", "some settings of etcd on cp1"),
    ] {
        let tree = Tree::small();
        fs::remove_file(tree.path(&format!("old/{path}"))).unwrap();
        refused(&tree, "", &[cause, "--with-keys"]);
    }
}

#[test]
fn a_release_is_never_guessed() {
    let tree = Tree::small();
    tree.drop_lines("cp1", APISERVER, &["X-Version"]);
    tree.drop_lines("cp1", "etc/systemd/system/etcd.service", &["X-Version"]);
    tree.remove("cp1", "etc/kubernetes/kubeadm.yaml");
    refused(&tree, "", &["--kubernetes-version"]);
    refused(&tree, "--kubernetes-version 1.34.3", &["--etcd-version"]);
    let imported = tree.import_with("--kubernetes-version 1.34.3 --etcd-version 3.5.21");
    assert_eq!(imported.spec["etcd"]["version"], "3.5.21");
}

#[test]
fn a_cluster_in_the_middle_of_a_change() {
    for (path, from, to, cause) in [
        (APISERVER, "X-Version=1.34.3", "X-Version=1.33.4", "finish the upgrade"),
        (ENCRYPTION, "name: key-", "name: other-", "finish the key rotation"),
        (APISERVER, "10.96.0.0/12", "10.96.0.0/16", "disagree about --service-cluster-ip-range"),
    ] {
        let tree = Tree::three();
        tree.edit("cp2", path, from, to);
        refused(&tree, "", &[cause]);
    }
}

#[test]
fn what_a_spec_cannot_say() {
    for (path, from, to, cause) in [
        (ENCRYPTION, "secretbox:", "kms:", "KMS"),
        (ETCD_ENV, "DATA_DIR=/var/lib/etcd", "DATA_DIR=data", "in which folder of cp1"),
        (APISERVER, "\nRestart=", " --storage-backend=etcd2\nRestart=", "v2 API"),
        (APISERVER, "--client-ca-file=/etc/kubernetes/pki/ca.crt", "--v=1", "no CA to keep"),
        (
            APISERVER,
            "--client-ca-file=/etc/kubernetes/pki/",
            "--client-ca-file=/etc/kubernetes/pki/etcd/",
            "one CA for both",
        ),
    ] {
        let tree = Tree::small();
        tree.edit("cp1", path, from, to);
        refused(&tree, "", &[cause]);
    }
    let tree = Tree::small();
    refused(&tree, "--install kubeadm", &["no static pod"]);
    refused(&tree, "--name ../up", &["not a valid name"]);
}

#[test]
fn hosts_that_are_missing_or_too_many() {
    let tree = Tree::three();
    fs::rename(tree.path("old/hosts/cp3"), tree.path("aside")).unwrap();
    refused(&tree, "", &["member cp3"]);

    let tree = Tree::small();
    tree.drop_lines("w1", crate::tree::KUBELET, &["node-ip"]);
    refused(&tree, "", &["address of w1", "host.toml"]);

    let other = Tree::three();
    fs::rename(other.path("old/hosts"), tree.path("old/staging")).unwrap();
    refused(&tree, "", &["2 clusters"]);

    fs::remove_dir_all(tree.path("old")).unwrap();
    tree.write("old/notes.txt", "");
    refused(&tree, "", &["runs an apiserver", "clustergen collect"]);
}
