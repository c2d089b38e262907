//! How hosts and clusters are told apart.

use crate::support::*;

fn moved(tree: Tree, change: impl Fn(&str) -> String) -> Tree {
    Tree { files: tree.files.into_iter().map(|(path, text)| (change(&path), text)).collect(), ..tree }
}

/// One control plane with a CA, an endpoint and a service range of its own.
fn small(host: &str, number: u8) -> Tree {
    let flags = format!(
        "--etcd-servers=http://127.0.0.1:2379 --authorization-mode=Node,RBAC --client-ca-file=/etc/pki/ca.crt --advertise-address=192.0.2.{number} \
         --service-cluster-ip-range=10.{number}.0.0/16"
    );
    let tree =
        Tree::new().on(host, "/etc/systemd/system/kube-apiserver.service", &unit("kube-apiserver", &flags));
    tree.on(host, "/etc/pki/ca.crt", &Authority::new("kubernetes").pair.certificate)
}

fn together(mut tree: Tree, other: Tree) -> Tree {
    tree.files.extend(other.files);
    tree
}

#[test]
fn clusters_in_separate_folders_stay_apart() {
    let staging = Tree::cluster().flag(CONTROL_PLANES, "kube-apiserver", "--etcd-prefix=/staging");
    let tree = together(
        moved(Tree::cluster(), |path| format!("prod/{path}")),
        moved(staging, |path| format!("staging/{path}")),
    );
    clean(&tree);
    assert_eq!((tree.lint().checked.clusters, tree.lint().checked.hosts), (2, 8));
}

#[test]
fn siblings_with_their_own_ca_and_endpoint_are_separate_clusters() {
    let tree = together(small("a", 1), small("b", 2));
    clean(&tree);
    assert_eq!(tree.lint().checked.clusters, 2);
    let authority = tree.files["hosts/a/etc/pki/ca.crt"].clone();
    finds(&tree.on("b", "/etc/pki/ca.crt", &authority), &["error range-mismatch"]);
}

#[test]
fn a_grant_goes_to_the_nearest_cluster() {
    let unbound =
        Tree::cluster().pair(CONTROL_PLANES, "kubelet-client", &CA.issue(Subject::client("apiserver")));
    let both = together(
        moved(unbound.clone(), |path| format!("prod/{path}")),
        moved(unbound, |path| format!("staging/{path}")),
    );
    let granted_at = |path| both.clone().file(path, binding("system:kubelet-api-admin", "User", "apiserver"));
    clean(&granted_at("common/site.yaml"));
    finds(&granted_at("prod/site.yaml"), &["error access-denied"]);
}

#[test]
fn a_persons_kubeconfig_is_held_against_the_cluster_whose_ca_it_trusts() {
    let dialling = |server| {
        let pair = CA.issue(Subject::client("ops/alice"));
        let tree =
            Tree::cluster().file("users/alice.conf", kubeconfig(server, "alice").replace("/etc/pki/", ""));
        tree.file("users/ca.crt", &CA.pair.certificate)
            .file("users/alice.crt", pair.certificate)
            .file("users/alice.key", pair.key)
    };
    clean(&dialling("https://api.example.test:6443"));
    finds(&dialling("https://k8s.example.test:6443"), &["error server-name-mismatch"]);
}

#[test]
fn loose_files_are_linked_by_address_unless_they_are_variants() {
    let member = |host: &str| Tree::cluster().files[&format!("hosts/{host}/etc/etcd/etcd.env")].clone();
    let loose = Tree::new().file("etcd/cp1.env", member("cp1")).file("etcd/cp2.env", member("cp2"));
    clean(&loose);
    let odd = member("cp3") + "ETCD_INITIAL_CLUSTER_TOKEN=other\n";
    finds(&loose.clone().file("etcd/cp3.env", &odd), &["error etcd-token-mismatch"]);
    clean(&loose.file("etcd/cp3.env", member("cp3")).file("retired/cp3.env", &odd));
}

#[test]
fn a_name_alone_finds_a_loose_file_only_if_nothing_else_goes_by_it() {
    let with = |flags: &str| {
        let tree = Tree::new().file("kubelet.service", unit("kubelet", &format!("--config=/c.yaml --tls-cert-file=/etc/a/tls.crt --tls-private-key-file=/etc/a/tls.key {flags}")));
        tree.file("tls.crt", CA.issue(Subject::client("w1")).certificate).file("tls.key", key_pair().0)
    };
    finds(&with(""), &["error key-mismatch"]);
    clean(&with("--client-ca-file=/etc/b/tls.crt"));
}

#[test]
fn another_clusters_kubeconfig_on_a_host_is_left_alone() {
    let other = Authority::new("other");
    let config = kubeconfig("https://other.example.test", "alice").replace("ca.crt", "other.crt");
    let tree = Tree::cluster().on("cp1", "/root/.kube/config", &config).pair("cp1", "other", &other.pair);
    clean(&tree.pair("cp1", "alice", &other.issue(Subject::client("alice"))));
}

#[test]
fn a_bare_kubelet_unit_says_nothing() {
    clean(&Tree::new().kubernetes("1.34.3").file("kubelet.service", unit("kubelet", "")));
}

#[test]
fn a_repository_under_var_is_not_a_host() {
    let tree = moved(Tree::cluster(), |path| format!("/var/lib/jenkins/{path}"));
    clean(&tree);
    assert_eq!(tree.lint().checked.hosts, 4);
}

#[test]
fn host_facts_state_versions() {
    let labelled =
        Tree::cluster().without("cp").flag("w1", "kubelet", "--node-labels=node-role.kubernetes.io/worker=");
    finds(&labelled, &["error reserved-node-label"]);
    clean(&labelled.on("w1", "/host.toml", "name = \"w1\"\n[versions]\nkubelet = \"1.15.12\"\n"));
}
