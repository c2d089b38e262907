//! The script that reads one host, changing nothing, and what it prints.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;

use super::Wanted;
use super::etcd::LiveMember;
use super::machine::{self, Machine};
use super::record::{ClusterRecord, FOLDER, HostRecord, Record, is_host_name};
use super::supplies::{self, Supplies};
use crate::base::quote::shell_word;
use crate::base::version::Version;
use crate::cluster::keys::Authority;
use crate::cluster::plan::action::{Action, Condition, EtcdAction};
use crate::cluster::plan::{self, Health};
use crate::cluster::render::kubeadm::{KUBELET_KUBECONFIG, manifest_path};
use crate::cluster::render::services::{self, CONTROL_PLANE, ETCD, ETCD_ENV, ETCDCTL_ENV, Probe};
use crate::cluster::render::{BALANCER_CONFIG, ENCRYPTION_PATH, SERVICE_ACCOUNT_KEYS};
use crate::cluster::spec::{Install, Plugin, Role};
use crate::release::Program;

const HEADING: &str = "\n@@ ";
/// How the variables start that etcd reads only while it has no data.
pub(super) const FIRST_START_ONLY: &str = "ETCD_INITIAL_CLUSTER";
/// What steps run, beside the services' own programs.
const TOOLS: [&str; 4] = ["curl", "crictl", "etcdutl", "haproxy"];
/// Prints what systemd knows of a unit and, with a second argument, when its program began and which version it is.
const FUNCTIONS: &str = r#"exec 2>/dev/null
part() { printf '\n@@ %s\n' "$*"; }
unit() {
  part unit "$1"
  state=$(systemctl show -p LoadState -p ActiveState -p UnitFileState -p MainPID "$1"); echo "$state"
  pid=${state#*MainPID=}; pid=${pid%%[!0-9]*}
  [ -n "$2" ] && [ "${pid:-0}" != 0 ] && ticks=$(cut -d' ' -f22 /proc/$pid/stat) || return
  echo "Since=$(($(sed -n 's/^btime //p' /proc/stat) + ticks / 100))"
  if [ /proc/$pid/exe -ef "$(command -v "$2")" ]; then echo Runs=installed; else /proc/$pid/exe --version; fi
}
program() { path=$(command -v "$1") && part program "$1" && echo "$path" && [ -n "$2" ] && "$@"; }
"#;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub record: Option<HostRecord>,
    pub cluster_record: Option<ClusterRecord>,
    /// The format of a record that only a later clustergen can read.
    pub newer_format: Option<u64>,
    /// The parts of a swap that are done.
    pub journal: BTreeSet<String>,
    pub files: BTreeMap<String, FileState>,
    /// Certificates and public keys whole, and of some other files the lines that hold no secret.
    pub texts: BTreeMap<String, String>,
    /// Empty where the host has no `ip`.
    pub addresses: BTreeSet<IpAddr>,
    /// The same, each with its prefix length.
    pub networks: Vec<IpNet>,
    pub interfaces: BTreeSet<String>,
    pub machine: Machine,
    pub supplies: Supplies,
    /// The newest that its timer has taken.
    pub snapshot: Option<Snapshot>,
    pub has_failed_backup: bool,
    pub units: BTreeMap<String, Unit>,
    pub programs: BTreeMap<String, Executable>,
    /// The services that passed their probe.
    pub passing: BTreeSet<String>,
    pub members: Vec<LiveMember>,
    pub alarms: BTreeSet<String>,
    pub has_etcd_data: bool,
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub path: String,
    /// In seconds.
    pub age: i64,
}

#[derive(Clone, Debug, Default)]
pub struct FileState {
    pub digest: String,
    pub mode: u32,
    pub is_roots: bool,
    /// In seconds of the host's clock, like `Unit::since`.
    pub changed: i64,
}

#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub is_loaded: bool,
    pub is_active: bool,
    pub is_disabled: bool,
    pub since: Option<i64>,
    /// Of the running process, which a newer file may have replaced on disk.
    pub version: Option<Version>,
}

#[derive(Clone, Debug, Default)]
pub struct Executable {
    pub path: String,
    pub version: Option<Version>,
}

/// For a host of the spec, or one that has left it.
pub fn script(wanted: Wanted<'_>, name: &str) -> String {
    let (cluster, installed) = (wanted.cluster, wanted.services_on(name));
    let (host, mut lines) = (cluster.host(name), vec![FUNCTIONS.to_owned()]);
    lines.extend(
        [HostRecord::FILE, ClusterRecord::FILE, "journal"]
            .map(|file| format!("part {file}; cat {FOLDER}/{file}")),
    );
    lines.push("part addresses; ip -o address".into());
    let paths = wanted.paths_on(name);
    lines.push(files(paths.iter()));

    let mut public: BTreeSet<String> =
        paths.into_iter().filter(|path| is_public_pem(wanted, name, path)).collect();
    public.extend([Authority::Cluster, Authority::Etcd].map(|authority| format!("{}.crt", authority.stem())));
    lines.extend(public.iter().map(|path| text(path, "cat")));
    let kubelet = host.map(|host| cluster.settings_on(host, Program::Kubelet)).unwrap_or_default();
    lines.extend(
        plan::rotated_certificate(&kubelet).map(|path| text(&path, "sed -n '/BEGIN CERT/,/END CERT/p'")),
    );
    if host.is_some_and(|host| host.has(Role::ControlPlane)) {
        lines.push(text(ENCRYPTION_PATH, "grep -oE '(identity|secretbox|aescbc|aesgcm):|name: [^,} ]*'"));
    }
    if cluster.install == Install::Kubeadm {
        lines.extend(CONTROL_PLANE.map(|pod| text(&manifest_path(pod.name), "grep image:")));
        lines.push(text(
            KUBELET_KUBECONFIG,
            "grep -E ' (server|certificate-authority-data|client-certificate|client-key):'",
        ));
        lines.push("program kubeadm version -o short".into());
    }

    let mut known = services::ALL.to_vec();
    known.extend(installed.iter().map(|one| one.service).filter(|service| !services::ALL.contains(service)));
    for service in known {
        let runs_here = installed.iter().any(|one| one.service == service);
        let has_unit = service.is_unit(cluster.install) || service.program() == Some(Program::Kubelet);
        let program = service.program().filter(|_| has_unit && (runs_here || service == ETCD));
        lines.push(format!("unit {} {}", service.name, program.map_or("", Program::name)));
        for &name in service.programs.iter().filter(|_| has_unit && (runs_here || service == ETCD)) {
            let is_versioned = program.is_some_and(|program| program.name() == name);
            lines.push(format!("program {name} {}", if is_versioned { "--version" } else { "" }));
        }
    }
    lines.extend(TOOLS.map(|tool| format!("program {tool}")));
    if let Some(host) = host {
        lines.extend(supplies::script(wanted, host));
        let is_inspected = cluster.prepares_hosts
            || cluster.programs.is_some()
            || cluster.floating().is_some()
            || cluster.plugin == Plugin::Bridge;
        lines.extend(is_inspected.then(|| machine::script(cluster, host)));
    }
    if let Some(backup) = &cluster.backup {
        lines.push(format!(
            "for newest in {}; do :; done; taken=$(stat -c %Y \"$newest\") && part snapshot $(($(date +%s) - taken)) && echo \"$newest\"",
            services::snapshots(backup)
        ));
        lines.push("systemctl is-failed --quiet etcd-backup && part failed-backup".into());
    }

    let probe = |name: &str, action: Action| {
        format!("({}) >/dev/null && part passing {name}", action.shell().attempt())
    };
    let probed = installed.iter().filter(|one| one.service != ETCD && has_own_probe(&one.health));
    lines.extend(probed.map(|one| probe(one.service.name, plan::health(one))));
    // Also where the spec has no member any more.
    let member = Condition::Healthy(ETCD.name, Probe::EtcdMember(wanted.lock.cluster.etcd.version));
    let list = Action::from(EtcdAction::ListMembers).shell().attempt();
    let is_running = format!("[ -e {ETCDCTL_ENV} ] && systemctl is-active --quiet {}", ETCD.name);
    // An alarm fails the probe of every member, although they have a quorum.
    let alarms = format!("part alarms && (set -a; . {ETCDCTL_ENV}; etcdctl alarm list) && false");
    lines.push(format!(
        "{is_running} && {{ {} || {{ {alarms}; }}; }} && part members && {list}",
        probe(ETCD.name, member.into())
    ));
    if let Some(host) = host.filter(|host| host.has(Role::Etcd)) {
        lines.push(format!("part text {ETCD_ENV}; grep -v ^{FIRST_START_ONLY} {ETCD_ENV} | sha256sum"));
        lines.push(format!("[ -d {}/member/snap ] && part etcd-data", shell_word(&host.etcd_data_dir)));
    }
    lines.join("\n") + "\ntrue"
}

pub fn balancer_script() -> String {
    format!("{FUNCTIONS}{}\nunit haproxy\nprogram haproxy\ntrue", files([BALANCER_CONFIG].iter()))
}

/// Otherwise it counts as healthy while it runs.
pub(super) fn has_own_probe(probe: &Probe) -> bool {
    !matches!(probe, Probe::UnitRuns)
}

fn is_public_pem(wanted: Wanted<'_>, host: &str, path: &str) -> bool {
    (path.ends_with(".crt") || path == SERVICE_ACCOUNT_KEYS)
        && wanted.file(host, path).is_some_and(|file| !file.private)
}

fn text(path: &str, reader: &str) -> String {
    let path = shell_word(path);
    format!("[ -f {path} ] && part text {path} && {reader} {path}")
}

fn words(paths: impl Iterator<Item = impl AsRef<str>>) -> String {
    paths.map(|path| format!(" {}", shell_word(path.as_ref()))).collect()
}

fn files(paths: impl Iterator<Item = impl AsRef<str>>) -> String {
    format!(
        "set -- /dev/null{}\npart sums; sha256sum \"$@\"\npart modes; stat -L -c '%a %u %Z %n' \"$@\"",
        words(paths)
    )
}

/// Prints what `digests` reads.
pub fn digests_script(paths: &BTreeSet<String>) -> String {
    format!("sha256sum /dev/null{} 2>/dev/null; true", words(paths.iter()))
}

/// By path, as short as a manifest's.
pub fn digests(printed: &str) -> BTreeMap<String, String> {
    let entry = |line: &str| Some((line.split_once("  ")?.1.to_owned(), line.get(..32)?.to_owned()));
    printed.lines().filter_map(entry).filter(|(path, _)| path != "/dev/null").collect()
}

/// As `etcd`, `kubeadm` and Kubernetes' programs print it.
fn version(printed: &str) -> Option<Version> {
    let starts = ["Kubernetes v", "etcd Version: ", "v"];
    printed.lines().find_map(|line| starts.iter().find_map(|start| line.strip_prefix(start)?.parse().ok()))
}

impl Survey {
    pub fn parse(printed: &str) -> Self {
        let (mut survey, mut run_installed) = (Self::default(), Vec::new());
        for part in printed.split(HEADING).skip(1) {
            let (heading, body) = part.split_once('\n').unwrap_or((part, ""));
            let (kind, name) = heading.split_once(' ').unwrap_or((heading, ""));
            match kind {
                HostRecord::FILE => survey.record = survey.read_record(body),
                ClusterRecord::FILE => survey.cluster_record = survey.read_record(body),
                "journal" => survey.journal = body.lines().map(str::to_owned).collect(),
                "addresses" => body.lines().for_each(|line| _ = survey.read_address(line)),
                "machine" => survey.machine = Machine::parse(body),
                "package" | "store" | "mirror" => survey.supplies.read(kind, name, body),
                "snapshot" => {
                    survey.snapshot = name.parse().ok().map(|age| Snapshot { path: body.trim().into(), age })
                }
                "sums" => {
                    let state = |(path, digest)| (path, FileState { digest, ..FileState::default() });
                    survey.files = digests(body).into_iter().map(state).collect();
                }
                "modes" => body.lines().for_each(|line| _ = survey.read_mode(line)),
                "text" => _ = survey.texts.insert(name.to_owned(), body.to_owned()),
                "unit" => {
                    run_installed.extend(body.contains("Runs=installed").then_some(name));
                    survey.units.insert(name.to_owned(), Unit::parse(body));
                }
                "program" => {
                    let path = body.lines().next().unwrap_or_default().to_owned();
                    survey.programs.insert(name.to_owned(), Executable { path, version: version(body) });
                }
                "passing" => _ = survey.passing.insert(name.to_owned()),
                "members" => survey.members = body.lines().filter_map(LiveMember::parse).collect(),
                "alarms" => {
                    survey.alarms = body
                        .split_whitespace()
                        .filter_map(|word| word.strip_prefix("alarm:"))
                        .map(str::to_owned)
                        .collect()
                }
                "failed-backup" => survey.has_failed_backup = true,
                "etcd-data" => survey.has_etcd_data = true,
                _ => {}
            }
        }
        survey.record.take_if(|record| !is_host_name(&record.host));
        survey.cluster_record.iter_mut().for_each(|record| record.hosts.retain(|name, _| is_host_name(name)));
        for name in run_installed {
            let installed = survey.programs.get(name).and_then(|program| program.version);
            survey.units.entry(name.to_owned()).or_default().version = installed;
        }
        survey
    }

    fn read_record<R: Record>(&mut self, text: &str) -> Option<R> {
        R::parse(text).inspect_err(|format| self.newer_format = Some(*format)).ok().flatten()
    }

    /// From a line of `ip -o address`.
    fn read_address(&mut self, line: &str) -> Option<()> {
        let [_, interface, _, address] = line.split_whitespace().take(4).collect::<Vec<_>>()[..] else {
            return None;
        };
        self.addresses.insert(address.split('/').next()?.parse().ok()?);
        self.interfaces.insert(interface.to_owned());
        self.networks.extend(address.parse::<IpNet>());
        Some(())
    }

    fn read_mode(&mut self, line: &str) -> Option<()> {
        let [mode, owner, changed, path] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
        let file = self.files.get_mut(path)?;
        (file.mode, file.is_roots, file.changed) =
            (u32::from_str_radix(mode, 8).ok()?, owner == "0", changed.parse().ok()?);
        Some(())
    }

    /// What is left once the cluster's files and services are gone.
    pub(super) fn of_the_bare_machine(&self) -> Self {
        let Self { addresses, networks, interfaces, programs, machine, supplies, .. } = self.clone();
        let machine = machine.without_listeners();
        Self { addresses, networks, interfaces, programs, machine, supplies, ..Self::default() }
    }

    /// Of a unit that has no probe.
    pub fn unit_health(&self, name: &str) -> Health {
        match self.units.get(name) {
            Some(unit) if unit.is_active => Health::Healthy,
            Some(unit) if unit.is_loaded => Health::Stopped,
            _ => Health::Absent,
        }
    }
}

impl Unit {
    fn parse(printed: &str) -> Self {
        let value = |key: &str| printed.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        Self {
            is_loaded: value("LoadState").is_some_and(|state| state != "not-found"),
            is_active: value("ActiveState") == Some("active"),
            is_disabled: value("UnitFileState") == Some("disabled"),
            since: value("Since").and_then(|seconds| seconds.parse().ok()),
            version: version(printed),
        }
    }
}
