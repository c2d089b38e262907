//! The harness itself: it holds what runs in it, and its `systemctl` has the habits that steps must respect.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::harness::{Lab, Release};

fn lab(name: &str, site: &TempDir) -> Lab {
    let mut lab = Lab::new(name, site.path(), PathBuf::new(), Release::newest());
    lab.add_host("a", vec!["192.0.2.1".parse().unwrap(), "2001:db8::1".parse().unwrap()]);
    lab
}

#[test]
fn a_host_is_contained_and_ends_with_its_lab() {
    let site = TempDir::new().unwrap();
    let lab = lab("contained", &site);
    let host = lab.host("a");
    for kind in ["net", "mnt", "pid", "uts", "ipc"] {
        let link = format!("/proc/self/ns/{kind}");
        assert_ne!(Path::new(host.sh(&format!("readlink {link}")).trim()), std::fs::read_link(link).unwrap());
    }
    host.sh("test ! -w /proc/sys/kernel/pid_max");
    let mounts = host.sh("findmnt --submounts --raw --noheadings --output VFS-OPTIONS /sys");
    assert!(mounts.lines().all(|options| options.starts_with("ro,")), "{mounts}");
    let capabilities = host.sh("setpriv --dump | grep bounding");
    assert!(capabilities.contains("chown") && !capabilities.contains("sys_module"), "{capabilities}");

    // Asks the routing table, and sends nothing.
    host.sh("ip route get 203.0.113.254; ip route get 2001:db8:ffff::254");
    for elsewhere in ["192.0.2.2", "2001:db8::2"] {
        assert!(host.try_sh(&format!("ip route get {elsewhere}")).is_err());
    }

    host.write("/etc/made-on-a-test-host", b"");
    assert!(!Path::new("/etc/made-on-a-test-host").exists());
    let mut sleeper = host.command().args(["bash", "-c", "touch /run/asleep; sleep 100"]).spawn().unwrap();
    lab.eventually("asleep", || host.try_sh("test -e /run/asleep"));
    drop(lab);
    assert!(!sleeper.wait().unwrap().success());
}

#[test]
fn systemctl_reloads_only_when_told_and_waits_for_readiness() {
    let site = TempDir::new().unwrap();
    let mut lab = lab("systemctl", &site);
    let host = lab.host("a");
    let unit = |flags: &str| {
        let text = format!(
            "[Service]\nType=notify\nExecStart=/usr/local/bin/etcd --data-dir=/var/lib/etcd {flags}\n"
        );
        host.write("/etc/systemd/system/etcd.service", text.as_bytes());
    };
    let name = || host.process("etcd", "cmdline").pop().unwrap();

    unit("--name=first");
    host.sh(
        "systemctl enable --now etcd; systemctl is-enabled etcd; etcdctl --dial-timeout=1s put key value",
    );
    unit("--name=second");
    host.sh("systemctl restart etcd.service");
    assert_eq!(name(), "--name=first");

    host.install(&Release::new("1.17", "3.4"));
    host.sh("systemctl stop etcd; rm -r /var/lib/etcd; systemctl daemon-reload; systemctl start etcd");
    assert_eq!(name(), "--name=second");
    assert!(host.sh("curl -s 127.0.0.1:2379/version").contains("\"3.4."));

    unit("--no-such-flag");
    assert!(host.try_sh("systemctl daemon-reload; systemctl restart etcd").unwrap_err().contains("failed"));
    assert_eq!(host.try_sh("systemctl is-active etcd").unwrap_err(), "inactive");
    assert!(lab.log("a", "etcd").contains("no-such-flag"));
    assert!(lab.wipe("a").try_sh("systemctl start etcd").unwrap_err().contains("could not be found"));
}
