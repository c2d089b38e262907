//! What each generation of kubeadm makes of the config, without a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;

use super::{AWKWARD, CONFIG, PODS, assert_untouched, steps};
use crate::harness::{Host, Lab};
use crate::site::Site;

/// Warnings that do not depend on the config, or that only compare it with kubeadm's own choice.
const HARMLESS: [&str; 4] = [
    "no validator is available",
    r#"authorization-mode is "Node,RBAC"; using "Node,RBAC""#,
    "cannot determine if systemd-resolved is active",
    // Since 1.33 kubeadm would have the first kubelet dial its own apiserver, but only where it has the CA's key.
    r#"kubelet.conf" exists already but has an unexpected API Server URL"#,
];

#[derive(Clone, Copy)]
struct Case {
    release: &'static str,
    api: &'static str,
    ca_keys: &'static str,
    /// More of the spec, after `[hosts.cp1]`.
    more: &'static str,
}

/// The host moves a probe, and names another file than the shared flags do.
const PATCHED: &str = "
    apiserver.args = { enable-admission-plugins = 'AlwaysPullImages', audit-webhook-config-file = '/opt/own.conf' }
    scheduler.args = { bind-address = '192.0.2.11', secure-port = 10300 }
";

impl Case {
    fn spec(self, install: &str) -> String {
        let Self { release, ca_keys, more, .. } = self;
        format!(
            r#"
            schema = 1
            cluster = {{ name = 'adm', kubernetes = '{release}', endpoint = 'api.example.test:6443', install = '{install}', profile = 'hardened' }}
            pki.ca_keys = '{ca_keys}'
            [apiserver]
            extra_sans = ['k8s.example.test']
            args.audit-webhook-version = '''{AWKWARD}x'''
            args.audit-webhook-config-file = '/opt/shared.conf'
            args.tls-sni-cert-key = '/opt/sni.crt,/opt/sni.key:a.example.test,b.example.test'
            args.enable-admission-plugins = 'PodNodeSelector'
            args.etcd-prefix = '0755'
            args.external-hostname = 'on'
            [controller_manager.args]
            flex-volume-plugin-dir = '/opt/flex'
            requestheader-group-headers = '1_000'
            requestheader-extra-headers-prefix = 'null'
            [hosts.cp1]
            addresses = ['192.0.2.11']
            roles = ['control-plane', 'etcd']
            {more}
            "#
        )
    }

    /// Runs the phases that only write files, and returns the manifests.
    fn init(self, site: &Site, host: &Host) -> [Value; 3] {
        host.sh("rm -rf /etc/kubernetes");
        site.deliver(host);
        assert!(
            host.sh(&format!("cat {CONFIG}")).contains(&format!("apiVersion: kubeadm.k8s.io/{}\n", self.api))
        );
        for phase in ["certs all", "kubeconfig all", "control-plane all"] {
            // Units dial their own apiserver, where these releases insist on the endpoint.
            let is_refused = self.api == "v1beta2" && site.spec()["cluster"]["install"] == "systemd";
            if !(is_refused && phase == "kubeconfig all") {
                kubeadm(host, &format!("init phase {phase}"));
            }
        }
        PODS.map(|pod| {
            serde_yaml::from_str(&host.sh(&format!("cat /etc/kubernetes/manifests/{pod}.yaml"))).unwrap()
        })
    }

    fn check(self) -> [Value; 3] {
        let (site, units) = (Site::render(&self.spec("kubeadm")), Site::render(&self.spec("systemd")));
        let lab = site.empty_lab(&format!("kubeadm-{}-{}", self.release, self.ca_keys));
        let host = lab.host("cp1");
        let pods = self.init(&site, host);
        let certs = if self.api == "v1beta2" { "alpha certs" } else { "certs" };
        kubeadm(host, &format!("{certs} check-expiration"));
        assert_untouched(&site, host);
        pods.iter().for_each(assert_sees_its_files);
        self.assert_steps_have_known_flags(host);

        let of_units = unit_flags(&units, &lab);
        for (pod, unit) in pods.iter().zip(&of_units) {
            assert_eq!(&flags(&command(pod)), unit);
        }
        assert_eq!(of_units[0]["audit-webhook-version"], [format!("{AWKWARD}x")]);
        assert_eq!(of_units[0]["etcd-prefix"], ["0755"]);

        // Beside units, the config describes them. Without the CA's key, `init` wants an administrator's kubeconfig.
        if self.ca_keys == "control-plane" {
            for (pod, unit) in self.init(&units, host).iter().zip(&of_units) {
                assert_eq!(&flags(&command(pod)), unit);
            }
            host.sh("rm -f /etc/kubernetes/*admin.conf");
        }
        units.deliver(host);
        let listed = kubeadm(host, &format!("{certs} check-expiration"));
        assert!(
            listed.lines().any(|line| line.starts_with("scheduler.conf") && line.contains("364d")),
            "{listed}"
        );
        if self.ca_keys == "control-plane" {
            assert_untouched(&units, host);
            assert!(kubeadm(host, &format!("{certs} renew apiserver")).contains("renewed"));
        }
        pods
    }

    /// An upgrade cannot run here, so ask kubeadm whether it knows each command and flag of one.
    fn assert_steps_have_known_flags(self, host: &Host) {
        let (line, patch) = self.release.rsplit_once('.').unwrap();
        let next = format!("{line}.{}", patch.parse::<u32>().unwrap() + 1);
        let joined = "\n[hosts.cp2]\naddresses = ['192.0.2.12']\nroles = ['control-plane']\n";
        let other = Site::render(&(self.spec("kubeadm") + joined + self.more));
        let path = other.path().join("spec.toml");
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(self.release, &next)).unwrap();
        let steps = steps::of(&other, &["diff"]);
        let commands =
            steps.iter().flat_map(|step| step["run"].as_array().unwrap()).filter_map(Value::as_str);
        let commands: BTreeSet<&str> =
            commands.filter(|command| command.starts_with("kubeadm upgrade")).collect();
        assert_eq!(commands.len(), 3, "{commands:?}");
        for command in commands {
            // Flags are parsed before help is given, and the usage names the command that was found.
            let words: Vec<&str> =
                command.split(' ').take_while(|word| !word.starts_with(['-', 'v'])).collect();
            assert!(
                host.sh(&format!("{command} --help")).contains(&format!("  {} ", words.join(" "))),
                "{command}"
            );
        }
    }
}

#[track_caller]
fn kubeadm(host: &Host, command: &str) -> String {
    let printed = host.sh(&format!("kubeadm {command} --config {CONFIG} 2>&1"));
    let is_warning = |line: &&str| line.contains(".go:") || line.to_lowercase().contains("warning");
    let is_harmless = |line: &str| HARMLESS.iter().any(|known| line.contains(known));
    assert_eq!(printed.lines().filter(is_warning).find(|line| !is_harmless(line)), None);
    printed
}

/// As the kubelet passes it on: it turns `$$` into `$`, and no `$(NAME)` is left for it to fill in.
fn command(pod: &Value) -> Vec<String> {
    let words = pod["spec"]["containers"][0]["command"].as_array().unwrap().iter().filter_map(Value::as_str);
    let expand = |word: &str| {
        assert!(word.split("$$").all(|piece| !piece.contains("$(")), "{word}");
        word.replace("$$", "$")
    };
    words.map(expand).collect()
}

fn flags(command: &[String]) -> BTreeMap<String, Vec<String>> {
    let mut flags = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in command[1..].iter().map(|word| word[2..].split_once('=').unwrap()) {
        flags.entry(name.to_owned()).or_default().push(value.to_owned());
    }
    // Older releases of kubeadm spell out this default.
    flags.retain(|name, values| name != "node-cidr-mask-size" || *values != ["24"]);
    flags
}

/// What the units' programs are really given. They are started on a host where they only note that down.
fn unit_flags(units: &Site, lab: &Lab) -> [BTreeMap<String, Vec<String>>; 3] {
    let host = lab.host("cp1");
    host.sh("rm -rf /etc/kubernetes");
    units.deliver(host);
    PODS.map(|program| {
        host.sh(&format!("rm /usr/local/bin/{program}"));
        host.write(&format!("/usr/local/bin/{program}"), b"#!/bin/sh\nsleep 600\n");
        host.sh(&format!("chmod +x /usr/local/bin/{program}; systemctl start {program}"));
        let flags = flags(&host.services(program)[0].argv);
        host.sh(&format!("systemctl stop {program}"));
        flags
    })
}

/// The pod can start as far as its mounts go, and every path in its flags lies in one.
fn assert_sees_its_files(pod: &Value) {
    let list = |value: &Value, key: &str| -> Vec<String> {
        value.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap().to_owned()).collect()
    };
    let mounts = &pod["spec"]["containers"][0]["volumeMounts"];
    let (targets, volumes) = (list(mounts, "mountPath"), list(&pod["spec"]["volumes"], "name"));
    assert_eq!(BTreeSet::from_iter(&targets).len(), targets.len(), "{targets:?}");
    assert_eq!(BTreeSet::from_iter(list(mounts, "name")), BTreeSet::from_iter(volumes));
    let values: Vec<String> = flags(&command(pod)).into_values().flatten().collect();
    let named: Vec<&str> = values
        .iter()
        .filter(|value| value.starts_with('/'))
        .flat_map(|value| value.split([',', ':']))
        .collect();
    for path in named.iter().filter(|path| path.starts_with('/')) {
        assert!(targets.iter().any(|target| std::path::Path::new(path).starts_with(target)), "{path}");
    }
    for target in targets.iter().filter(|target| target.starts_with("/opt/")) {
        assert!(named.contains(&target.as_str()), "nothing names {target}");
    }
}

fn assert_patched([apiserver, _, scheduler]: &[Value; 3]) {
    assert_eq!(flags(&command(apiserver))["enable-admission-plugins"], ["NodeRestriction,AlwaysPullImages"]);
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        let request = &scheduler["spec"]["containers"][0][probe]["httpGet"];
        assert_eq!((&request["host"], &request["port"]), (&"192.0.2.11".into(), &10300.into()));
    }
}

#[test]
fn v1beta2() {
    Case { release: "1.17.5", api: "v1beta2", ca_keys: "control-plane", more: "" }.check();
}

#[test]
fn v1beta3() {
    let case = Case { release: "1.23.6", api: "v1beta3", ca_keys: "control-plane", more: PATCHED };
    assert_patched(&case.check());
    Case { release: "1.29.4", ca_keys: "store-only", more: "", ..case }.check();
}

#[test]
fn v1beta4() {
    let case = Case { release: "1.34.3", api: "v1beta4", ca_keys: "control-plane", more: "" };
    case.check();
    assert_patched(&Case { ca_keys: "store-only", more: PATCHED, ..case }.check());
}
