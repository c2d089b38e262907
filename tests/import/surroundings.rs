//! The registry, containerd's config and a floating address.

use serde_json::json;

use crate::tree::Tree;

const SPEC: &str = r#"
schema = 1
cluster = { name = "prod", kubernetes = "1.34.3", endpoint = "192.0.2.10:8443" }
etcd.version = "3.5.16"
balancer = { kind = "keepalived", router_id = 51 }
registry.images = "r.example.test/k8s"
containerd.config.plugins."io.containerd.grpc.v1.cri".max_concurrent_downloads = 7
hosts.cp1 = { addresses = ["192.0.2.11"], roles = ["control-plane", "etcd"] }
hosts.cp2 = { addresses = ["192.0.2.12"], roles = ["control-plane"] }
hosts.w1 = { addresses = ["192.0.2.31"] }
"#;
const CONTAINERD: &str = "etc/containerd/config.toml";
const HAPROXY: &str = "etc/haproxy/haproxy.cfg";
const KEEPALIVED: &str = "etc/keepalived/keepalived.conf";

#[test]
fn they_are_kept_also_through_collect() {
    let tree = Tree::of(SPEC);
    let config: toml::Table = tree.old("w1", CONTAINERD).parse().unwrap();
    std::fs::rename(tree.path("old/hosts"), tree.path("roots")).unwrap();
    for host in ["cp1", "cp2", "w1"] {
        if host != "w1" {
            let path = format!("roots/{host}/{KEEPALIVED}");
            let secret = "authentication { auth_type PASS\nauth_pass hunter22 }\nnopreempt";
            tree.write(&path, &tree.read(&path).replace("nopreempt", secret));
        }
        tree.write(&format!("roots/{host}/etc/hostname"), host);
        tree.succeed("", &format!("collect --root roots/{host} --with-keys --out old"));
    }
    assert!(!tree.old("cp1", KEEPALIVED).contains("hunter22"));
    let spec = tree.import_with("--kubernetes-version 1.34.3 --etcd-version 3.5.16").spec;
    assert_eq!(spec["registry"], json!({ "images": "r.example.test/k8s" }));
    assert_eq!(spec["balancer"], json!({ "kind": "keepalived", "router_id": 51 }));
    assert_eq!(tree.rendered("w1", CONTAINERD).parse::<toml::Table>().unwrap(), config);
}

#[test]
fn what_a_spec_would_lose_stays_on_the_hosts() {
    let tree = Tree::of(SPEC);
    tree.edit("w1", CONTAINERD, "downloads = 7", "downloads = 8");
    tree.put(
        "cp2",
        HAPROXY,
        &(tree.old("cp2", HAPROXY) + "listen web\n  bind :80\n  server a 192.0.2.31:30080\n"),
    );
    let imported = tree.import();
    assert!(imported.spec["containerd"].is_null() && imported.spec["balancer"].is_null());
    assert_eq!(imported.spec["cluster"]["endpoint"], "192.0.2.10:8443");
    imported.assert_lists("containerd's config is not in the spec");
    imported.assert_lists("keepalived and HAProxy stay yours");
}
