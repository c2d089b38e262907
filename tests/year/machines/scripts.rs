//! The scripts that hosts run, under a real shell, in a temporary folder and with stand-ins for what they call.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use clustergen::base::digest::sha256;

use super::whole;
use crate::support::{Site, texts};

/// Serves the URL's path from `web/`.
const CURL: &str = r#"for word; do file=${url-} url=$word; done
mkdir -p "$(dirname "$file")" && cp "$SITE/web/${url#*://}" "$file""#;

impl Site {
    fn stand_in(&self, name: &str, script: &str) {
        self.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(&format!("bin/{name}")), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// With each of the host's folders moved into the site. The error is what it printed.
    fn shell(&self, script: &str) -> Result<(), String> {
        let root = self.path("").display().to_string();
        let script = ["/usr/local/", "/var/", "/etc/"]
            .iter()
            .fold(script.to_owned(), |script, folder| script.replace(folder, &format!("{root}root{folder}")));
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).env("SITE", &root).env("PATH", format!("{root}bin:/usr/bin:/bin"));
        let output = shell.current_dir(&root).output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
    }

    fn first_command(&self, text: &str) -> String {
        let plan = self.plan("render --not-started");
        let commands = plan.steps().iter().flat_map(|step| texts(&step["run"]));
        commands.into_iter().find(|command| command.contains(text)).unwrap().to_owned()
    }

    fn stored(&self) -> Vec<String> {
        let store = "root/usr/local/lib/clustergen";
        if self.path(store).exists() { self.tree(store).into_keys().collect() } else { Vec::new() }
    }
}

const KUBERNETES: [&str; 5] =
    ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"];

#[test]
fn a_download_from_upstream_is_checked_and_all_or_nothing() {
    let site = whole("");
    site.stand_in("curl", CURL);
    site.stand_in("uname", "echo aarch64");
    let folder = "web/dl.k8s.io/release/v1.33.4/bin/linux/arm64";
    for name in KUBERNETES {
        site.write(&format!("{folder}/{name}"), name);
        site.write(&format!("{folder}/{name}.sha256"), sha256(name.as_bytes()));
    }
    let (releases, stem) =
        ("web/github.com/etcd-io/etcd/releases/download/v3.5.16", "etcd-v3.5.16-linux-arm64");
    ["etcd", "etcdctl", "etcdutl"]
        .iter()
        .for_each(|name| site.write(&format!("{releases}/{stem}/{name}"), name));
    site.shell(&format!("cd {releases} && tar -czf {stem}.tar.gz {stem} && sha256sum *.gz >SHA256SUMS"))
        .unwrap();
    let fetch = site.first_command("from_upstream");

    site.write(&format!("{folder}/kubelet"), "damaged");
    assert!(site.shell(&fetch).unwrap_err().contains("arm64/kubelet does not match its checksum"));
    assert_eq!(site.stored(), [""; 0]);

    site.write(&format!("{folder}/kubelet"), "kubelet");
    site.write("root/usr/local/bin/kubelet", "older");
    site.shell(&fetch).unwrap();
    for _ in 0..2 {
        site.shell(&site.first_command("ln -f")).unwrap();
        assert_eq!(
            ["etcdctl", "kubelet"].map(|name| site.read(&format!("root/usr/local/bin/{name}"))),
            ["etcdctl", "kubelet"]
        );
    }
}

#[test]
fn an_old_c_library_gets_the_static_containerd() {
    let site = whole("containerd.version = \"2.1.4\"");
    site.stand_in("curl", "exit 22");
    let fetch = site.first_command("from_upstream");
    for (library, file) in
        [("2.28", "static-2.1.4"), ("2.34", "static-2.1.4"), ("2.35", "2.1.4"), ("2.41", "2.1.4")]
    {
        site.stand_in("getconf", &format!("echo glibc {library}"));
        let error = site.shell(&fetch).unwrap_err();
        assert!(error.contains(&format!("download/v2.1.4/containerd-{file}-linux-")), "{error}");
    }
}

#[test]
fn a_mirror_gives_each_processor_its_own() {
    let site = whole("");
    site.edit("\"upstream\"", "\"http://m.example.test/k/\"");
    site.stand_in("curl", CURL);
    site.stand_in("uname", "echo aarch64");
    let programs = KUBERNETES.map(|name| format!("1.33.4/{name}"));
    let mut paths =
        [&programs[..], &["3.5.16/etcd", "3.5.16/etcdctl", "images/a.tar"].map(String::from)].concat();
    let for_amd64 = b"\x7fELF..............\x3e\0";
    let publish = |paths: &[String]| {
        let mut index = "\u{feff}".to_owned();
        for path in paths {
            let bytes = if path == "1.33.4/kubelet" { for_amd64 } else { path.as_bytes() };
            site.write(&format!("web/m.example.test/k/{path}"), bytes);
            index += &format!("{} *./{path}\r\n", sha256(bytes).to_uppercase());
        }
        site.write("web/m.example.test/k/SHA256SUMS", index);
    };
    let fetch = site.first_command("open_mirror");

    publish(&paths[1..]);
    assert!(site.shell(&fetch).unwrap_err().contains("does not list 1.33.4/kube-apiserver"));
    publish(&paths);
    assert!(site.shell(&fetch).unwrap_err().contains("kubelet is not built for arm64"));
    paths.push("1.33.4/arm64/kubelet".into());
    publish(&paths);
    site.shell(&fetch).unwrap();
    assert_eq!(site.read("root/usr/local/lib/clustergen/1.33.4/kubelet"), "1.33.4/arm64/kubelet");
    assert!(site.stored().contains(&format!("images/{}.tar", sha256(b"images/a.tar"))));
}

#[test]
fn only_missing_packages_are_installed_by_the_familys_names() {
    for (manager, names) in [("apt-get", "conntrack keepalived"), ("dnf", "conntrack-tools keepalived")] {
        let site = whole("");
        site.stand_in(manager, "echo \"$*\" >\"$SITE/asked\"");
        for name in
            ["containerd", "curl", "ethtool", "haproxy", "ip", "iptables", "modprobe", "sysctl", "bridge"]
        {
            site.stand_in(name, "");
        }
        ["tar", "update-ca-trust"].iter().for_each(|name| site.stand_in(name, ""));
        let install = site.first_command("need conntrack").replace("/opt/cni/bin/", "");
        site.shell(&format!("PATH=$SITE/bin; {install}")).unwrap();
        assert!(
            site.read("asked")
                .trim_end()
                .replace("--no-install-recommends ", "")
                .ends_with(&format!("install {names}"))
        );
    }
}

#[test]
fn a_bad_archive_blocks_no_other() {
    let site = whole("");
    site.edit("\"upstream\"", "\"stock\"");
    site.stand_in("ctr", "grep -q good \"$5\"");
    for (name, text) in [("a", "damaged"), ("b", "good")] {
        site.write(&format!("root/usr/local/lib/clustergen/images/{name}.tar"), text);
    }
    let import = site.first_command("images import");
    assert!(site.shell(&import).unwrap_err().contains("the archive of 7 bytes"));
    assert_eq!(site.stored(), ["images/b"]);
}

#[test]
fn routes_go_only_when_they_are_pruned() {
    let site = whole("");
    site.write("routes", site.output("hosts/cp1/etc/kubernetes/pod-routes"));
    site.stand_in("iptables", "");
    site.stand_in("ip", "if [ $1 = -batch ]; then cat >\"$SITE/asked\"; else cat \"$SITE/present\"; fi");
    let route = |end: &u8| format!("10.244.{end}.0/24 via 192.0.2.{end}");
    let have = |ends: &[u8]| {
        site.write("present", ends.iter().map(|end| route(end) + " dev eth0\n").collect::<String>())
    };
    have(&[12, 13, 32]);
    assert!(site.shell("sh routes check").is_err());
    for (argument, verb, end) in [("", "replace", 31), ("prune", "delete", 32)] {
        site.shell(&format!("sh routes {argument}")).unwrap();
        assert_eq!(site.read("asked"), format!("route {verb} {} proto 113\n", route(&end)));
    }
    have(&[12, 13, 31, 32]);
    site.shell("sh routes check").unwrap();
}

#[test]
fn a_backup_is_verified_before_it_pushes_an_old_one_out() {
    let site = whole("");
    let (script, folder) = (site.output("hosts/cp1/etc/etcd/backup"), "root/var/backups/etcd");
    site.write("root/etc/etcd/etcdctl.env", "");
    site.stand_in("etcdctl", "[ $1 != snapshot ] || cp \"$SITE/snapshot\" $3");
    let old = ["etcd-20200101T000000Z.db", "etcd-20200102T000000Z.db", "mine.db"];
    old.iter().for_each(|name| site.write(&format!("{folder}/{name}"), ""));
    let sum = hex::decode(sha256(b"data")).unwrap();

    site.write("snapshot", [&b"dada"[..], &sum].concat());
    assert!(site.shell(&script).unwrap_err().contains("checksum"));
    assert_eq!(Vec::from_iter(site.tree(folder).into_keys()), old);

    site.write("snapshot", [&b"data"[..], &sum].concat());
    site.shell(&script).unwrap();
    let kept = Vec::from_iter(site.tree(folder).into_keys());
    assert_eq!([kept.len(), site.tree(folder)[&kept[1]].len()], [3, 36]);
    assert_eq!([&kept[0], &kept[2]], [old[1], old[2]]);
}

#[test]
fn only_a_checkpoint_of_another_policy_is_set_aside() {
    let site = whole("kubelet.config.reservedSystemCPUs = \"0\"");
    site.append("kubelet.config.cpuManagerPolicy = \"static\"");
    let plan = site.plan("render");
    let commands = texts(&plan.step("cpu_manager_state")["run"]);
    let drop = commands.iter().find(|command| command.contains("cpu_manager_state")).unwrap();
    site.stand_in("systemctl", "");
    let path = "root/var/lib/kubelet/cpu_manager_state";
    site.shell(drop).unwrap();
    for (policy, stays) in [("static", true), ("none", false)] {
        site.write(path, format!("{{\"policyName\":\"{policy}\",\"checksum\":1}}"));
        site.shell(drop).unwrap();
        assert_eq!(site.path(path).exists(), stays);
    }
}
