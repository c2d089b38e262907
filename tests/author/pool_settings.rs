//! `[pools.NAME]`: what several hosts share.

use crate::folder::Folder;
use crate::site::spec;

/// The first error must say `message`, and start at the line that ends in `#!`.
#[track_caller]
pub fn refuses_the_marked_line(text: &str, message: &str) {
    let line = text.lines().position(|line| line.ends_with("#!")).expect("a marked line") + 1;
    let folder = Folder::new(&[("spec.toml", text)]);
    let run = folder.run("render");
    let (_, error) = run.err.split_once("error").unwrap_or_else(|| panic!("{text}\n{}", run.err));
    let place = error.lines().find(|line| line.contains("-->")).unwrap_or_default();
    assert!(place.contains(&format!("spec.toml:{line}:")) && error.contains(message), "{text}\n{}", run.err);
    assert_eq!(folder.files("").len(), 1);
}

#[test]
fn a_pool_renders_what_its_hosts_could_have_stated() {
    let by_pool = r#"
[pools.servers]
roles = ["control-plane", "etcd"]
etcd = { data_dir = "/data/etcd", args = { max-wals = 7 } }
apiserver.args = { v = 3 }
labels = { tier = "core" }
[pools.gpu]
labels = { accelerator = "true", zone = "a" }
taints = ["gpu:NoSchedule"]
kubelet = { args = { v = 2, image-gc-high-threshold = 90 }, config = { maxPods = 50, evictionHard = { "memory.available" = "1Gi" } } }
[hosts]
cp2 = { addresses = "192.0.2.12", pool = "servers", etcd.args.max-wals = 9 }
e1 = { addresses = "192.0.2.21", pool = "servers", roles = "etcd", etcd.data_dir = "/e" }
g1 = { addresses = "192.0.2.41", pool = "gpu" }
g2 = { addresses = "192.0.2.42", pool = "gpu", labels.zone = "b", taints = [], kubelet = { args.v = 4, config.evictionHard."nodefs.available" = "5%" } }
"#;
    let by_host = r#"
[hosts]
cp2 = { addresses = "192.0.2.12", roles = ["control-plane", "etcd"], etcd = { data_dir = "/data/etcd", args.max-wals = 9 }, apiserver.args.v = 3, labels.tier = "core" }
e1 = { addresses = "192.0.2.21", roles = "etcd", etcd = { data_dir = "/e", args.max-wals = 7 } }
g1 = { addresses = "192.0.2.41", labels = { accelerator = "true", zone = "a" }, taints = "gpu:NoSchedule", kubelet = { args = { v = 2, image-gc-high-threshold = 90 }, config = { maxPods = 50, evictionHard."memory.available" = "1Gi" } } }
g2 = { addresses = "192.0.2.42", labels = { accelerator = "true", zone = "b" }, kubelet = { args = { v = 4, image-gc-high-threshold = 90 }, config = { maxPods = 50, evictionHard = { "memory.available" = "1Gi", "nodefs.available" = "5%" } } } }
"#;
    for install in ["systemd", "kubeadm"] {
        let head = format!(
            "install = \"{install}\"\nendpoint = \"api.example.test\"\n[kubelet.config]\nmaxPods = 200\npodPidsLimit = 999"
        );
        let folder = Folder::rendered(&(spec(&head) + by_host));
        folder.write("spec.toml", spec(&head) + by_pool);
        assert!(folder.ok("render").out.contains("is up to date"), "{install}");
    }
}

#[test]
fn a_fault_is_shown_on_the_line_that_wins() {
    let host = "[hosts.g1]\naddresses = \"192.0.2.41\"\npool = \"gpu\"";
    for install in ["systemd", "kubeadm"] {
        for (more, message) in [
            (
                format!(
                    "[kubelet.args]\nmax-pods = 9\n[pools.gpu]\nkubelet.args.max-pods = \"many\" #!\n{host}"
                ),
                "many",
            ),
            (format!("[pools.gpu]\nkubelet.config.syncFrequency = 5 #!\n{host}"), "syncFrequency"),
            (
                format!(
                    "[pools.gpu]\nkubelet.args.max-pods = 9\n{host}\nkubelet.args.max-pods = \"many\" #!"
                ),
                "many",
            ),
            ("[pools.gpu]\nautoscaled = true\nkubelet.config.syncFrequency = 5 #!".into(), "syncFrequency"),
            ("[pools.gpu]\nautoscaled = true\nkubelet.args.max-pods = \"many\" #!".into(), "many"),
            (format!("[pools.gpu]\nkubelet.args.max-pod = 9 #!\n{host}"), "did you mean `max-pods`"),
            (format!("[pools.gpu]\naddresses = \"192.0.2.9\" #!\n{host}"), "belong to one host"),
            (format!("[pools.gpu]\nroles = \"wroker\" #!\n{host}"), "did you mean `worker`"),
            (format!("[pools.gpu]\napiserver.args.v = 2 #!\n{host}"), "no host of this pool runs"),
            (format!("[pools.gpus]\n{host} #!"), "did you mean `gpus`"),
            (format!("{host} #!"), "there is no pool \"gpu\""),
        ] {
            // Under kubeadm a kubelet's own config becomes a patch, whose fields lint does not judge.
            if install == "kubeadm" && message == "syncFrequency" {
                continue;
            }
            refuses_the_marked_line(&spec(&format!("install = \"{install}\"\n{more}")), message);
        }
    }
}

#[test]
fn a_pool_without_hosts_is_a_warning() {
    let run = Folder::new(&[("spec.toml", &spec("[pools.gpu]\nlabels.a = \"b\""))]).ok("render");
    assert!(run.err.contains("no host is in the pool gpu"), "{}", run.err);
}
