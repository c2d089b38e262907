//! Pools whose machines join with a token. `tests/machines/run pool` has one join.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use time::format_description::well_known::Rfc3339;
use time::{Duration, OffsetDateTime};

use crate::folder::Folder;
use crate::pool_settings::refuses_the_marked_line;
use crate::site::spec;

const POOL: &str = "[pools.burst]\nautoscaled = true\nlabels.tier = \"spot\"\nkubelet.config.maxPods = 42\n";
const USER_DATA: &str = "exported/prod/cloud-init/pool_burst.yaml";
const SECRET: &str = "exported/prod/cloud-init/pool_burst_token.yaml";

fn secret(folder: &Folder) -> Value {
    folder.yaml(SECRET).remove(0)["stringData"].take()
}

#[test]
fn the_user_data_holds_the_token_and_no_key() {
    let token = regex::Regex::new(r"^[a-z0-9]{6}\.[a-z0-9]{16}$").unwrap();
    for head in [
        "",
        "install = \"kubeadm\"",
        "profile = \"hardened\"",
        "install = \"kubeadm\"\nprofile = \"hardened\"",
    ] {
        let folder = Folder::new(&[("spec.toml", &(spec(head) + POOL))]);
        assert_eq!(folder.ok("render").err, "");
        let before = OffsetDateTime::now_utc() - Duration::SECOND;
        let run = folder.ok("export cloud-init --pool burst --ttl 2h");
        let (data, text) = (secret(&folder), folder.read(USER_DATA));
        let [id, key, end, groups] = ["token-id", "token-secret", "expiration", "auth-extra-groups"]
            .map(|field| data[field].as_str().unwrap());

        assert!(token.is_match(&format!("{id}.{key}")));
        assert!(text.starts_with("#cloud-config\n") && text.contains(&format!("{id}.{key}")));
        assert!(
            text.contains("maxPods: 42") && text.contains("tier=spot") && !text.contains("hostname-override")
        );
        assert!(!text.contains("PRIVATE KEY") && !folder.secrets("prod").iter().any(|it| text.contains(it)));
        let issued = OffsetDateTime::parse(end, &Rfc3339).unwrap() - Duration::hours(2);
        assert!((before..=OffsetDateTime::now_utc()).contains(&issued));
        let group = groups.split(',').next().unwrap();
        assert!(folder.read("rendered/prod/cluster/27-pools.yaml").contains(group));

        assert!(!run.out.contains(key) && !run.err.contains(key) && run.out.contains(SECRET));
        assert!(!folder.committed().values().any(|bytes| String::from_utf8_lossy(bytes).contains(key)));
        for path in [USER_DATA, SECRET] {
            assert_eq!(folder.path(path).metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
        folder.ok("lint --strict");
        folder.ok("export cloud-init");
        assert_eq!(secret(&folder), data);
        folder.ok("export cloud-init --pool burst");
        assert_ne!(secret(&folder)["token-secret"], key);
    }
}

#[test]
fn a_pool_adds_only_its_rights_to_a_running_cluster() {
    let folder = Folder::rendered(&spec(""));
    let hosts = folder.files("rendered/prod/hosts");
    folder.write("spec.toml", spec("") + POOL);
    folder.refuses("export cloud-init --pool burst", "is not up to date");
    assert!(folder.ok("render").out.contains("apply -R -f cluster"));
    assert!(hosts == folder.files("rendered/prod/hosts"));
    assert!(folder.ok("certs rotate ca").out.contains("machines of the pool burst"));
    folder.write("spec.toml", spec(""));
    assert!(folder.ok("render").out.contains("delete clusterrolebinding clustergen:pools:first-certificate"));
}

#[test]
fn private_files_stay_out() {
    let files = "[kubelet.files]\n\"/etc/open\".text = \"for all\"\n\"/etc/login\" = { source = \"login\", private = true }";
    let folder = Folder::new(&[("spec.toml", &(spec(files) + POOL)), ("login", "open sesame")]);
    folder.ok("render");
    assert!(folder.ok("export cloud-init --pool burst").err.contains("/etc/login"));
    let text = folder.read(USER_DATA);
    assert!(text.contains("for all") && !text.contains("sesame"));
}

#[test]
fn ipv6_machines_register_an_ipv6_address() {
    let network = "[network]\npods = \"fd00:1::/56\"\nservices = \"fd00:2::/112\"";
    let folder = Folder::rendered(&(spec(network).replace("192.0.2.", "2001:db8::") + POOL));
    folder.ok("export cloud-init --pool burst");
    assert!(folder.read(USER_DATA).contains("--node-ip=::"));
}

#[test]
fn what_would_keep_a_machine_from_joining_is_refused() {
    for (shared, in_pool, message) in [
        ("[pki]\nca_keys = \"store-only\" #!", "", "cannot sign"),
        ("[apiserver.args]\nenable-bootstrap-token-auth = false #!", "", "without bootstrap tokens"),
        ("[controller_manager.args]\ncontrollers = \"*,-csrapproving\" #!", "", "without csrapproving"),
        ("[kubelet.config]\nrotateCertificates = false #!", "", "certificates from the cluster"),
        ("", "kubelet.config.serverTLSBootstrap = false #!", "certificates from the cluster"),
        ("", "labels.\"node-role.kubernetes.io/burst\" = \"\" #!", "may not give its own node"),
        ("", "roles = [\"worker\", \"etcd\"] #!", "only workers"),
        ("", "[pools.Big_one] #!\nautoscaled = true", "cannot name an autoscaled pool"),
    ] {
        refuses_the_marked_line(&(spec(shared) + POOL + in_pool), message);
    }
    let old = spec("install = \"kubeadm\"").replace("1.34.3", "1.23.17");
    refuses_the_marked_line(&(old + "[pools.a]\nautoscaled = true #!"), "1.25 or later");
    Folder::rendered(&(spec("[controller_manager.args]\ncontrollers = \"*,tokencleaner,-ttl\"") + POOL));
}

#[test]
fn bad_requests_write_nothing() {
    let folder = Folder::rendered(&(spec("") + POOL));
    for (arguments, reason) in [
        ("cloud-init --pool brust", "choose from burst"),
        ("tar --pool burst", "only user-data"),
        ("cloud-init --pool burst --host w1", "cannot be used with"),
        ("cloud-init --ttl 1h", "--pool"),
        ("cloud-init --pool burst --ttl 0h", "from 1s to 30d"),
        ("cloud-init --pool burst --ttl 1y", "from 1s to 30d"),
    ] {
        folder.refuses(&format!("export {arguments}"), reason);
    }
}
