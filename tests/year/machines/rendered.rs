//! The files of a whole node.

use serde_json::{Value, json};

use super::{HOSTS, KUBEADM, whole};
use crate::support::{Site, texts};

fn containerd(site: &Site) -> toml::Table {
    site.output("hosts/w1/etc/containerd/config.toml").parse().unwrap()
}

#[test]
fn every_kind_of_node_lints_clean() {
    let hardened = "cluster.profile = \"hardened\"";
    for more in ["", KUBEADM, hardened, "containerd.version = \"2.1.4\"", "containerd.version = \"1.7.28\""] {
        whole(more).ok("lint --strict rendered/prod");
    }
}

#[test]
fn lint_judges_them_as_a_strangers() {
    let edits = [
        ("w1/etc/containerd/config.toml", "SystemdCgroup = true", "SystemdCgroup = false", "cgroup"),
        ("w1/etc/sysctl.d/99-zz-kubernetes.conf", "ip_forward = 1", "ip_forward = 0", "ip_forward"),
        ("w1/etc/cni/net.d/10-pods.conflist", "10.244.31.0", "10.244.11.0", "10.244.11.0"),
        ("cp2/etc/haproxy/haproxy.cfg", "192.0.2.11:6443", "192.0.2.11:6444", "6444"),
        ("cp2/etc/haproxy/haproxy.cfg", "bind :8443", "bind :6443", "6443"),
        ("cp2/etc/keepalived/keepalived.conf", "virtual_router_id 10", "virtual_router_id 11", "router"),
    ];
    for install in ["", KUBEADM] {
        let site = whole(install);
        for (path, old, new, word) in edits {
            let path = format!("rendered/prod/hosts/{path}");
            let before = site.read(&path);
            site.write(&path, before.replace(old, new));
            let (code, output, _) = site.run("lint --strict rendered/prod/hosts");
            assert!(code == 1 && output.contains(word), "{install} {new}: {output}");
            site.write(&path, before);
        }
    }
}

#[test]
fn containerd_gets_one_file_in_the_form_of_its_version() {
    let own = "containerd.config.plugins.\"io.containerd.grpc.v1.cri\".max_concurrent_downloads = 7";
    let config = containerd(&whole(&format!("{own}\nkubelet.config.cgroupDriver = \"cgroupfs\"")));
    let cri = &config["plugins"]["io.containerd.grpc.v1.cri"];
    assert_eq!(cri["max_concurrent_downloads"], 7.into());
    assert_eq!(cri["sandbox_image"], "registry.k8s.io/pause:3.10".into());
    assert_eq!(cri["containerd"]["runtimes"]["runc"]["options"]["SystemdCgroup"], false.into());

    let config = containerd(&whole("containerd.version = \"2.1.4\""));
    assert_eq!(config["version"], 3.into());
    let images = &config["plugins"]["io.containerd.cri.v1.images"];
    assert_eq!(images["pinned_images"]["sandbox"], "registry.k8s.io/pause:3.10".into());
}

#[test]
fn the_registry_reaches_every_image() {
    let registry = "registry.images = \"r.example.test/k8s\"\n\
                    registry.mirrors.\"docker.io\" = [\"https://m.example.test/\"]";
    for (install, count) in [("", 2), (KUBEADM, 6)] {
        let site = whole(&format!("{registry}\n{install}"));
        let listed: Value = serde_json::from_str(&site.ok("downloads --format json")).unwrap();
        let images = texts(&listed["images"]);
        assert!(images.len() == count && images.iter().all(|name| name.starts_with("r.example.test/k8s/")));
        assert!(
            site.output("hosts/cp1/etc/kubernetes/kubeadm.yaml")
                .contains("imageRepository: r.example.test/k8s")
        );
        assert_eq!(listed["originals"][images[count - 2]], "registry.k8s.io/coredns/coredns:v1.12.0");
        assert!(site.output("hosts/w1/etc/containerd/config.toml").contains(images[count - 1]));
        assert!(install == KUBEADM || site.output("cluster/50-coredns.yaml").contains(images[0]));
        let hosts: toml::Table =
            site.output("hosts/w1/etc/containerd/certs.d/docker.io/hosts.toml").parse().unwrap();
        assert!(hosts["host"].get("https://m.example.test").is_some());
    }
}

#[test]
fn downloads_names_each_program_for_the_processor() {
    let listed = whole("containerd.version = \"2.1.4\"").ok("downloads --arch arm64");
    for line in [
        "https://dl.k8s.io/release/v1.33.4/bin/linux/arm64/kube-proxy",
        "v3.5.16/etcd-v3.5.16-linux-arm64.tar.gz, its etcd-v3.5.16-linux-arm64/etcdctl",
        "v2.1.4/containerd-2.1.4-linux-arm64.tar.gz, its bin/ctr",
        "conntrack-tools",
    ] {
        assert!(listed.contains(line), "{line} is not in {listed}");
    }
}

#[test]
fn each_plugin_gets_values_and_the_proxy_that_it_needs() {
    for (plugin, has_proxy, value) in [
        ("flannel", true, "podCidr: "),
        ("calico", true, "cidr: "),
        ("cilium", false, "kubeProxyReplacement: true"),
    ] {
        let site = Site::rendered(&HOSTS, &format!("network.plugin = \"{plugin}\""));
        assert!(site.output(&format!("network/{plugin}-values.yaml")).contains(value));
        assert!(site.output("README.md").contains(&format!("--values network/{plugin}-values.yaml")));
        let proxy = site.tree("rendered/prod/hosts/w1").remove("var/lib/kube-proxy/config.yaml");
        assert_eq!(
            proxy.map(|config| String::from_utf8(config).unwrap().contains("mode: iptables")),
            has_proxy.then_some(true)
        );
        site.ok("lint --strict rendered/prod");
    }
}

#[test]
fn an_external_balancer_gets_its_backends_and_check() {
    let site = Site::rendered(&HOSTS, "balancer.kind = \"external\"");
    let data: Value = serde_json::from_str(&site.output("load-balancer/backends.json")).unwrap();
    assert_eq!(data["backends"][2], json!({ "name": "cp3", "address": "192.0.2.13", "port": 6443 }));
    assert_eq!(data["check"]["path"], "/readyz");
}

#[test]
fn the_firewall_table_follows_the_ports() {
    let readme = whole("apiserver.port = 7443").output("README.md");
    for row in [
        "| TCP 7443 | control planes",
        "| TCP 8443 |",
        "| TCP 2380 | etcd members",
        "| TCP 10250 |",
        "| VRRP",
    ] {
        assert!(readme.contains(row), "{row}");
    }
    assert!(!readme.contains("TCP 6443"));
}

#[test]
fn what_cannot_work_is_refused() {
    let site = whole("");
    let spec = site.read("spec.toml");
    let edits = [
        (":8443", ":6443", "the apiserver holds it"),
        ("192.0.2.10:", "192.0.2.12:", "cp2 has it already"),
        ("192.0.2.10:", "api.example.test:", "the endpoint is a name"),
        ("192.0.2.31", "198.51.100.11", "cp1 and w1 would both give their pods 10.244.11.0/24"),
        (":8443", ":9443", "the nodes would lose the API"),
        ("system.", "apiserver.port = 7443\nsystem.", "the nodes would lose the API"),
        ("\"bridge\"", "\"cilium\"", "kube-proxy would be removed before cilium"),
        ("programs.source = \"upstream\"", "containerd.version = \"2.1.4\"", "nothing would install"),
        ("\"keepalived\"", "\"external\"", "nothing would answer at 192.0.2.10:8443"),
        ("system.", "registry.mirrors.docker.io = [\"https://m.test\"]\nsystem.", "in quotes"),
        ("system.", "containerd.config.proxy_plugins.a.password = \"b\"\nsystem.", "to a public file"),
        ("keep = 2", "keep = 0", "cannot keep 0"),
        ("keep = 2", "every = \"30m\"", "not a duration"),
        ("\"upstream\"", "\"https://ops:secret@m.example.test\"", "not a plain URL"),
        ("system.", "proxy.enabled = false\nsystem.", "does not replace kube-proxy"),
        ("system.", "registry.images = \"https://r.example.test\"\nsystem.", "no place for images"),
        ("system.", "containerd.version = \"1.5.0\"\nsystem.", "from 1.6 on"),
        ("system.", "containerd.config.plugins.cri.sandbox_image = \"a\"\nsystem.", "whole name"),
        (
            "system.",
            "containerd.config.plugins.\"io.containerd.cri.v1.images\".a = 1\nsystem.",
            "of version 2",
        ),
    ];
    for (old, new, reason) in edits {
        site.edit(old, new);
        site.refuses("render", reason);
        site.write("spec.toml", &spec);
    }
}
