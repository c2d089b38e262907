//! Every job of a year, one after another on one cluster. `YEAR_JOBS=ca,upgrade` runs only those.

use std::fs;

use serde_json::json;

use super::{Year, host_line, traffic};
use crate::harness::Client;

const SPEC: &str = r#"schema = 1
cluster = { name = "year", kubernetes = "1.33.4", endpoint = "api.example.test:6443" }
etcd.version = "3.5.16"
apiserver.extra_sans = []

[hosts]
cp1 = { addresses = ["192.0.2.11"], roles = ["control-plane", "etcd", "worker"] }
cp2 = { addresses = ["192.0.2.12"], roles = ["control-plane", "etcd"] }
e3 = { addresses = ["192.0.2.13"], roles = ["etcd"] }
"#;

type Job = fn(&mut Year);

const JOBS: [(&str, Job); 10] = [
    ("worker", add_a_worker),
    ("san", add_a_san),
    ("member", replace_a_dead_member),
    ("renew", renew_everything),
    ("ca", rotate_ca),
    ("etcd-ca", rotate_etcd_ca),
    ("front-proxy-ca", rotate_front_proxy_ca),
    ("service-account", rotate_service_account),
    ("encryption", rotate_encryption),
    ("upgrade", upgrade),
];

#[test]
fn a_cluster_serves_through_every_job() {
    let mut jobs = JOBS.to_vec();
    if let Ok(chosen) = std::env::var("YEAR_JOBS") {
        jobs = chosen
            .split(',')
            .map(|name| *JOBS.iter().find(|job| job.0 == name).expect("no such job"))
            .collect();
    }
    let mut year =
        Year::begin("year", SPEC, &["api.example.test:6443", "192.0.2.11:6443", "192.0.2.12:6443"]);
    jobs.into_iter().for_each(|(_, job)| job(&mut year));
    year.end();
}

fn add_a_worker(year: &mut Year) {
    year.add_host("w1", "192.0.2.31", "worker");
    let steps = year.roll_out("render");
    assert!(steps.iter().flat_map(|step| &step.hosts).all(|host| host == "w1"));
    let client = Client::new(&year.lab);
    year.lab.eventually("w1", || client.kubectl(&["get", "--raw", "/api/v1/nodes/w1/proxy/healthz"]));
}

fn add_a_san(year: &mut Year) {
    let accepting = |year: &Year| {
        let apiservers = Client::new(&year.lab).apiservers();
        apiservers.iter().filter(|apiserver| apiserver.verify("new.example.test", None).is_ok()).count()
    };
    assert_eq!(accepting(year), 0);
    year.edit("extra_sans = []", "extra_sans = [\"new.example.test\"]");
    year.roll_out("render");
    assert_eq!(accepting(year), 2);
}

fn replace_a_dead_member(year: &mut Year) {
    year.lab.remove_host("e3");
    year.edit(&host_line("e3", "192.0.2.13", "etcd"), "");
    year.add_host("e4", "192.0.2.14", "etcd");
    year.roll_out("render --running");
    assert_eq!(
        year.members(),
        ["cp1 https://192.0.2.11:2380", "cp2 https://192.0.2.12:2380", "e4 https://192.0.2.14:2380"]
    );
}

fn renew_everything(year: &mut Year) {
    // What the apiserver, etcd and the kubelet show to a caller.
    let serials = |year: &Year| {
        [6443, 2379, 10250].map(|port| {
            let shown = format!("openssl s_client -connect 192.0.2.12:{port} </dev/null 2>/dev/null || true");
            year.lab.operator.sh(&format!("({shown}) | openssl x509 -noout -serial"))
        })
    };
    let before = serials(year);
    year.roll_out("certs renew");
    assert!(serials(year).iter().zip(&before).all(|(new, old)| new != old));
}

/// Takes a rotation through its stages. An old credential must work everywhere until the last, and nowhere after it.
fn rotate(year: &Year, secret: &str, old_credential_works: impl Fn() -> Vec<bool>) {
    for stage in ["trust-both", "switch", "drop-old"] {
        let answers = old_credential_works();
        assert!(answers.len() > 1 && !answers.contains(&false), "before {stage}: {answers:?}");
        year.roll_out(&format!("certs rotate {secret}"));
    }
    assert!(!old_credential_works().contains(&true));
}

/// For each apiserver: whether it knows who sends these curl options.
fn authenticates(year: &Year, options: &str) -> Vec<bool> {
    let ask = |address| {
        let curl =
            format!("curl -sk -m 20 -o /dev/null -w '%{{http_code}}' {options} https://{address}:6443/api");
        match year.lab.operator.sh(&curl).as_str() {
            "200" => true,
            "401" => false,
            status => panic!("{address} answers {status}"),
        }
    };
    ["192.0.2.11", "192.0.2.12"].map(ask).into()
}

/// Copies one of cp1's certificates with its key to the operator, and returns the path.
fn keep(year: &Year, name: &str) -> String {
    let pair = year.lab.host("cp1").sh(&format!("cat /etc/kubernetes/pki/{name}.{{crt,key}}"));
    let path = format!("/tmp/old-{name}.pem");
    year.lab.operator.write(&path, pair.as_bytes());
    path
}

fn rotate_ca(year: &mut Year) {
    let (old_ca, old_client) = traffic::credentials(&year.site);
    year.lab.operator.write("/tmp/old-admin.pem", old_client.as_bytes());
    rotate(year, "ca", || authenticates(year, "--cert /tmp/old-admin.pem"));
    assert_published(year, "client-ca-file", &traffic::credentials(&year.site).0, &old_ca);
}

fn rotate_etcd_ca(year: &mut Year) {
    let old = keep(year, "apiserver-etcd-client");
    rotate(year, "etcd-ca", || {
        let works = |member: &String| {
            let url = member.split_once(' ').unwrap().1.replace(":2380", ":2379");
            year.lab.operator.try_sh(&format!("curl -fsk -m 20 --cert {old} {url}/version")).is_ok()
        };
        year.members().iter().map(works).collect()
    });
}

fn rotate_front_proxy_ca(year: &mut Year) {
    let authority =
        || fs::read_to_string(year.site.host("cp1").join("etc/kubernetes/pki/front-proxy-ca.crt")).unwrap();
    let (old_ca, old) = (authority(), keep(year, "front-proxy-client"));
    rotate(year, "front-proxy-ca", || {
        authenticates(year, &format!("--cert {old} -H 'X-Remote-User: somebody'"))
    });
    assert_published(year, "requestheader-client-ca-file", &authority(), &old_ca);
}

/// Aggregated APIs and the scheduler take their CAs from this ConfigMap.
fn assert_published(year: &Year, key: &str, new: &str, old: &str) {
    let path = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
    let map = Client::new(&year.lab).get(path).unwrap();
    assert!(map["data"][key] == new && new != old, "{key} holds {}", map["data"][key]);
}

fn rotate_service_account(year: &mut Year) {
    let client = Client::new(&year.lab);
    let secret = json!({
        "metadata": { "name": "token", "annotations": { "kubernetes.io/service-account.name": "default" } },
        "type": "kubernetes.io/service-account-token",
    });
    let old = year.lab.eventually("token", || client.kubectl(&["create", "token", "default"]));
    client.any().unwrap().create("/api/v1/namespaces/default/secrets", &secret).unwrap();
    let stored = || {
        let read = || client.get("/api/v1/namespaces/default/secrets/token");
        let token =
            || Some(traffic::decode(&read().ok()?["data"]["token"])).filter(|token| !token.is_empty());
        year.lab.eventually("stored token", || token().ok_or("the secret has no token".into()))
    };
    let bearer = |token: &str| {
        year.lab.operator.write("/tmp/header", format!("Authorization: Bearer {}", token.trim()).as_bytes());
        authenticates(year, "-H @/tmp/header")
    };
    let old_stored = stored();
    assert_eq!(bearer(&old_stored), [true, true]);
    rotate(year, "service-account", || bearer(&old));
    assert_eq!([bearer(&old_stored), bearer(&stored())], [[false, false], [true, true]]);
}

fn rotate_encryption(year: &mut Year) {
    let cp1 = year.lab.host("cp1");
    let configured = || cp1.sh("grep -o 'key-[0-9a-f]*$' /etc/kubernetes/encryption.yaml");
    let in_use = || {
        let values = "etcdctl get --prefix /registry/secrets/ --print-value-only";
        cp1.sh(&format!("set -a; . /etc/etcd/etcdctl.env; {values} | grep -aoP 'k8s:enc:secretbox:v1:\\Kkey-\\w+' | sort -u"))
    };
    let old = configured();
    assert_eq!(in_use(), old);
    // With a retreat, after which secrets lie under both keys.
    for stage in ["trust-both", "switch", "trust-both", "switch", "drop-old"] {
        year.roll_out(&format!("certs rotate encryption --to {stage}"));
    }
    assert!(!configured().contains(&old));
    assert_eq!(in_use(), configured());
}

fn upgrade(year: &mut Year) {
    year.edit("1.33.4", "1.34.3");
    year.roll_out("render");
    let client = Client::new(&year.lab);
    for apiserver in client.apiservers() {
        assert_eq!(apiserver.get("/version").unwrap()["minor"], "34");
    }
    year.lab.eventually("kubelets", || {
        let versions =
            client.kubectl(&["get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}"])?;
        if versions.split(' ').all(|version| version.starts_with("v1.34.")) { Ok(()) } else { Err(versions) }
    });
}
