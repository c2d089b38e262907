//! Pins what each release gets, so that a new clustergen cannot change a running cluster's files unnoticed.

use clustergen::release::Kubernetes;
use regex::Regex;

use crate::folder::Folder;
use crate::site::spec;

fn on(release: &str, more: &str) -> String {
    let people = "[users.alice]\ngroups = \"ops\"\n[[bindings]]\nrole = \"view\"\ngroups = \"ops\"\nnamespace = \"shop\"";
    spec(&format!("endpoint = \"api.example.test:6443\"\n{more}\n{people}")).replace("1.34.3", release)
}

/// Every file, with what is random replaced: a certificate by what it says, a key by its name alone.
fn tree(release: &str, more: &str) -> String {
    let folder = Folder::rendered(&on(release, more));
    let random = Regex::new(r"(-data: |secret: |name: key-|TOKEN=prod-)\S+").unwrap();
    let describe = |path: String| {
        let full = format!("rendered/prod/{path}");
        let content = match path.rsplit('.').next().unwrap() {
            "key" | "pub" => String::new(),
            "crt" => {
                let found = folder.certificate(&full);
                format!(
                    "{} by {} for {:?}: {}\n",
                    found.subject,
                    found.issuer,
                    found.usages,
                    found.names().join(" ")
                )
            }
            _ => random.replace_all(&folder.read(&full), "$1...").into_owned(),
        };
        format!("==> {path}\n{content}")
    };
    folder
        .files("rendered/prod")
        .into_keys()
        .filter(|path| !path.starts_with(".clustergen"))
        .map(describe)
        .collect()
}

#[test]
fn golden_trees() {
    for (name, release, more) in [
        ("1.5", "1.5.8", "[etcd]\nversion = \"2.3.8\""),
        ("1.7", "1.7.16", ""),
        ("1.8", "1.8.15", ""),
        ("1.37", "1.37.2", ""),
        ("1.37-kubeadm-hardened", "1.37.2", "install = \"kubeadm\"\nprofile = \"hardened\""),
    ] {
        insta::assert_snapshot!(name.replace('.', "_"), tree(release, more));
    }
    assert_eq!(Kubernetes::newest().0.line().to_string(), "1.37", "pin the newest release too");
}

/// `render` lints with that release's own tables of flags and fields, and writes nothing on an error.
#[test]
fn every_release_renders_under_each_installer_and_profile() {
    for release in Kubernetes::known().map(Kubernetes::with_patch).filter(|release| release.can_be_rendered())
    {
        let installers =
            if release.has_kubeadm_config() { &["systemd", "kubeadm"][..] } else { &["systemd"] };
        for (install, profile) in
            installers.iter().flat_map(|install| [(install, "default"), (install, "hardened")])
        {
            let text = on(&release.to_string(), &format!("install = \"{install}\"\nprofile = \"{profile}\""));
            let run = Folder::new(&[("spec.toml", &text)]).run("render");
            assert_eq!(run.code, 0, "{release} {install} {profile}: {}", run.err);
            // Old releases have faults of their own that no file can mend.
            let is_old =
                !release.has_ipv6() || (*install == "kubeadm" && release.kubeadm_probes_insecure_ports());
            let lint_warnings = run
                .err
                .lines()
                .filter(|line| line.starts_with("warning[") && !line.contains("spec-doubtful"));
            assert!(is_old || lint_warnings.count() == 0, "{release} {install} {profile}: {}", run.err);
        }
    }
}

#[test]
fn each_etcd_release_gets_an_env_file_that_it_accepts() {
    for (etcd, release) in [
        ("2.3.8", "1.7.16"),
        ("3.0.17", "1.6.13"),
        ("3.3.27", "1.14.10"),
        ("3.4.3", "1.17.5"),
        ("3.7.3", "1.37.2"),
    ] {
        let folder = Folder::rendered(&on(release, &format!("[etcd]\nversion = \"{etcd}\"")));
        let unit = folder.read("rendered/prod/hosts/cp1/etc/systemd/system/kube-apiserver.service");
        assert_eq!(unit.contains("--storage-backend=etcd2"), etcd == "2.3.8");
        let etcdctl = folder.read("rendered/prod/hosts/cp1/etc/etcd/etcdctl.env");
        assert_eq!(etcdctl.contains("ETCDCTL_API=3"), matches!(etcd, "3.0.17" | "3.3.27"));
    }
}
