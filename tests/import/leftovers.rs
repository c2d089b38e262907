//! What the spec cannot keep is named, whether or not clustergen has heard of it.

use serde_json::json;

use crate::tree::{Imported, KUBELET, Tree, into_pod};

const KUBEADM: &str = "etc/kubernetes/kubeadm.yaml";
const MANIFEST: &str = "etc/kubernetes/manifests/kube-apiserver.yaml";
const SECRET: &str = "hunter2";

fn with_kubeadm() -> Tree {
    Tree::of(
        r#"
        schema = 1
        cluster = { name = "prod", kubernetes = "1.34.3", install = "kubeadm" }
        etcd.version = "3.5.21"
        apiserver.args.audit-log-path = "/var/log/api/audit.log"
        hosts.cp1 = { addresses = ["192.0.2.11"], roles = ["control-plane", "etcd"] }
        hosts.w1 = { addresses = ["192.0.2.31"], roles = ["worker"] }
        "#,
    )
}

fn add_fields(tree: &Tree, host: &str, kind: &str, fields: &str) {
    tree.edit(host, KUBEADM, &format!("kind: {kind}\n"), &format!("kind: {kind}\n{fields}\n"));
}

#[track_caller]
fn assert_names(imported: &Imported, names: &[&str]) {
    names.iter().for_each(|name| imported.assert_lists(name));
    assert!(!imported.report.to_string().contains(SECRET));
}

#[test]
fn a_rendered_cluster_leaves_nothing_over() {
    for (tree, options) in [(Tree::three(), ""), (with_kubeadm(), "--install kubeadm")] {
        let list = tree.import_with(options).report["not_carried_over"].to_string();
        for words in ["does not keep", "loses", "These files"] {
            assert!(!list.contains(words), "{list}");
        }
    }
}

#[test]
fn every_field_of_every_kubeadm_document_is_kept_or_named() {
    for install in ["kubeadm", "systemd"] {
        let tree = with_kubeadm();
        let cluster = "imageRepository: images.example.test\ndns: {imageTag: v1}\nfeatureGates: {RootlessControlPlane: true}\n\
                       certificateValidityPeriod: 100h\nunheardOf: {below: [1]}";
        add_fields(&tree, "cp1", "ClusterConfiguration", cluster);
        tree.edit(
            "cp1",
            KUBEADM,
            "\nscheduler:\n",
            &format!("\nscheduler:\n  extraEnvs: [{{name: HTTPS_PROXY, value: {SECRET}}}]\n"),
        );
        add_fields(
            &tree,
            "cp1",
            "InitConfiguration",
            &format!("skipPhases: [preflight]\ncertificateKey: {SECRET}"),
        );
        add_fields(&tree, "w1", "JoinConfiguration", "timeouts: {tlsBootstrap: 9m}");
        tree.edit("w1", KUBEADM, "nodeRegistration:\n", "nodeRegistration:\n  imagePullPolicy: Never\n");
        let upgrade = "---\napiVersion: kubeadm.k8s.io/v1beta4\nkind: UpgradeConfiguration\napply: {etcdUpgrade: false}\n";
        tree.put("cp1", KUBEADM, &(tree.old("cp1", KUBEADM) + upgrade));
        let names = [
            "dns.imageTag",
            "featureGates.RootlessControlPlane",
            "certificateValidityPeriod",
            "unheardOf.below",
            "scheduler.extraEnvs.HTTPS_PROXY",
            "skipPhases",
            "certificateKey",
            "timeouts.tlsBootstrap",
            "nodeRegistration.imagePullPolicy",
            "apply.etcdUpgrade",
        ];
        assert_names(&tree.import_with(&format!("--install {install}")), &names);
    }
}

#[test]
fn what_a_spec_has_a_key_for_is_kept() {
    let tree = with_kubeadm();
    add_fields(&tree, "cp1", "ClusterConfiguration", "dns: {disabled: true}");
    tree.edit("cp1", KUBEADM, "\napiServer:\n", "\napiServer:\n  certSANs: [next.example.test]\n");
    let imported = tree.import_with("--install kubeadm");
    assert_eq!(imported.spec["dns"], json!({ "enabled": false }));
    assert_eq!(imported.spec["apiserver"]["extra_sans"], json!(["next.example.test"]));
    assert!(!imported.report["not_carried_over"].to_string().contains("does not keep"));
}

#[test]
fn what_a_config_says_beyond_the_running_programs_is_named() {
    let tree = Tree::small();
    add_fields(&tree, "cp1", "KubeletConfiguration", "maxPods: 7");
    add_fields(&tree, "cp1", "KubeProxyConfiguration", "oomScoreAdj: -5");
    tree.edit("cp1", KUBEADM, "name: bind-address", "name: kube-api-qps");
    assert_names(&tree.import(), &["maxPods", "oomScoreAdj", "scheduler.extraArgs.kube-api-qps"]);
}

#[test]
fn every_part_of_a_static_pod_is_kept_or_named() {
    for install in ["kubeadm", "systemd"] {
        let tree = Tree::small();
        into_pod(&tree, "cp1", "kube-apiserver", &[("/opt/trust", "/etc/more-trust")]);
        let own = format!(
            "  - env: [{{name: NO_PROXY, value: {SECRET}}}]\n    resources: {{limits: {{cpu: 4}}}}\n    name:"
        );
        tree.edit(
            "cp1",
            MANIFEST,
            "  containers:\n  - name:",
            &format!(
                "  hostAliases: [{{ip: 192.0.2.9}}]\n  containers:\n  - {{name: kms, image: kms}}\n{own}"
            ),
        );
        let names = [
            "spec.hostAliases",
            "resources",
            "variable NO_PROXY",
            "container kms",
            "/etc/more-trust",
            "images.example.test",
        ];
        assert_names(&tree.import_with(&format!("--install {install}")), &names);
    }
}

#[test]
fn every_line_of_a_unit_is_kept_or_named() {
    let tree = Tree::small();
    let service = "[Service]\nWorkingDirectory=/srv\nEnvironmentFile=/etc/default/kubelet\nEnvironment=\"GOOPTS=a b=c\"\nUnheardOf=1";
    tree.edit("w1", KUBELET, "[Service]", &format!("Requires=data.mount\n{service}"));
    tree.edit("w1", KUBELET, "LimitNOFILE=1048576", "LimitNOFILE=4096");
    tree.add_flags("w1", KUBELET, "$EXTRA");
    tree.put("w1", "etc/default/kubelet", &format!("EXTRA=--v=3\nHTTPS_PROXY={SECRET}\n"));
    let imported = tree.import();
    assert_names(
        &imported,
        &["loses LimitNOFILE, Requires, UnheardOf, WorkingDirectory.", "variables GOOPTS, HTTPS_PROXY."],
    );
    assert_eq!(imported.spec["hosts"]["w1"]["kubelet"]["args"], json!({ "v": 3 }));
}

#[test]
fn files_beside_the_imported_ones_and_unusual_kubeconfigs_are_named() {
    let tree = with_kubeadm();
    tree.put(
        "cp1",
        "etc/kubernetes/manifests/kube-vip.yaml",
        "apiVersion: v1\nkind: Pod\nmetadata: {name: vip}\n",
    );
    tree.put("cp1", "etc/kubernetes/patches/etcd+merge.yaml", "spec: {priority: 1}\n");
    tree.put("cp1", "etc/crictl.yaml", "timeout: 30\n");
    tree.edit(
        "w1",
        "etc/kubernetes/kubelet.conf",
        "    server:",
        &format!("    proxy-url: http://me:{SECRET}@proxy\n    server:"),
    );
    let names =
        ["kube-vip.yaml", "etcd+merge.yaml", "replace them: /etc/crictl.yaml", "kubelet loses proxy-url"];
    assert_names(&tree.import_with("--install kubeadm"), &names);
}
