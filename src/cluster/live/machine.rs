//! The machine under a host, and what keeps it from being a node.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use super::{Drift, Found, Survey, Wanted};
use crate::base::version::Version;
use crate::cluster::plan::Need;
use crate::cluster::render::services::{
    APISERVER, BRIDGE, BRIDGE_CONFIG, CNI_FOLDER, CONTAINERD, ETCD, HAPROXY, KEEPALIVED, KEEPALIVED_CONFIG,
    KUBELET, Probe, Service, containerd_version,
};
use crate::cluster::spec::{Cluster, Host, Install, Plugin, Role};
use crate::cluster::supply;
use crate::release::{Containerd, Program};

const FAMILIES: [&str; 5] = ["debian", "ubuntu", "rhel", "centos", "fedora"];
/// Certificates are dated back by more than this.
const CLOCK_SLACK: i64 = 60;
/// kubeadm's own minimum.
const CONTROL_PLANE_MIB: u64 = 1700;
const OTHER_MIB: u64 = 400;
const FREE_DISK_MIB: u64 = 2048;

const SCRIPT: &str = r#"part machine
echo "processor=$(uname -m)"; (. /etc/os-release; echo "system=$ID $ID_LIKE"); echo "now=$(date +%s)"
echo "cores=$(nproc)"; sed -n 's/^MemTotal: *\([0-9]*\).*/memory=\1/p' /proc/meminfo
for folder in /var/lib /usr/local; do df -k --output=avail $folder | sed -n "2s|^ *|free $folder=|p"; done
echo "cgroups=$(stat -fc %T /sys/fs/cgroup)"; [ -d /run/systemd/system ] && echo systemd=yes
containerd --version | sed -n 's/^[^ ]* [^ ]* v\{0,1\}\([0-9]*\.[0-9]*\.[0-9]*\).*/containerd=\1/p'
{ ip -4 route; ip -6 route; } | sed -n 's|^\([0-9a-f.:]*/[0-9]*\) dev .*|link=\1|p'
cat /proc/net/tcp /proc/net/tcp6 | sed -n 's/^[^:]*: [0-9A-F]*:\([0-9A-F]*\) [^ ]* 0A .*/listens=\1/p'"#;

/// As the script has told it. What it could not tell is taken to be fine.
#[derive(Clone, Debug, Default)]
pub struct Machine(Vec<(String, String)>);

pub(super) fn script(cluster: &Cluster, host: &Host) -> String {
    let mut script = SCRIPT.to_owned();
    if let Some(floating) = cluster.floating().filter(|_| host.has(Role::ControlPlane)) {
        let (address, socket) = (floating.address, SocketAddr::new(floating.address, cluster.endpoint.port));
        script += &format!(
            "\n[ -e {KEEPALIVED_CONFIG} ] || {{ curl -gs -m 0.3 --noproxy '*' -o /dev/null http://{socket}; \
             ip neighbour show {address} | grep -q REACHABLE && echo neighbour=yes; }}"
        );
    }
    if cluster.plugin == Plugin::Bridge {
        script += &format!("\nls {CNI_FOLDER} | sed -En 's/.*\\.(conf|conflist|json)$/cni=&/p'");
    }
    script
}

impl Machine {
    pub(super) fn parse(printed: &str) -> Self {
        let pairs = printed.lines().filter_map(|line| line.split_once('='));
        Self(pairs.map(|(key, value)| (key.to_owned(), value.trim().to_owned())).collect())
    }

    pub(super) fn without_listeners(mut self) -> Self {
        self.0.retain(|(key, _)| key != "listens");
        self
    }

    fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    pub fn architecture(&self) -> &'static str {
        self.get("processor").and_then(supply::architecture).unwrap_or("amd64")
    }
}

pub(super) struct Inspection<'a> {
    pub wanted: Wanted<'a>,
    pub found: &'a Found,
    pub host: &'a Host,
    pub survey: &'a Survey,
    pub drift: &'a Drift,
}

impl Inspection<'_> {
    pub fn problems(&self) -> Vec<String> {
        let mut problems = self.of_floating_address();
        problems.extend(self.of_routes().into_iter().chain(self.of_other_plugins()));
        problems.extend(self.of_processor());
        if self.wanted.cluster.prepares_hosts {
            problems.extend(self.of_system().into_iter().chain(self.of_clock()).chain(self.of_room()));
            problems.extend(self.of_ports().into_iter().chain(self.of_release()));
        }
        problems
    }

    fn need(&self, service: &Service) -> Need {
        self.drift.of(service.name).need
    }

    /// It has never run here.
    fn is_new(&self, service: &Service) -> bool {
        self.need(service) == Need::Start && !self.drift.of(service.name).was_begun
    }

    fn is_bare(&self) -> bool {
        self.is_new(KUBELET) || self.is_new(ETCD)
    }

    /// Inside the network of one of the host's addresses.
    fn reaches(&self, address: IpAddr) -> bool {
        let networks = &self.survey.networks;
        // As DHCPv6 gives it. Only a route tells what is on its link.
        let is_lone = |own: &IpNet| {
            self.host.addresses.contains(&own.addr())
                && own.addr().is_ipv6() == address.is_ipv6()
                && own.prefix_len() == own.max_prefix_len()
        };
        networks.is_empty()
            || networks.iter().any(is_lone)
            || networks.iter().any(|own: &IpNet| own.contains(&address) && own.addr() != address)
    }

    fn of_processor(&self) -> Option<String> {
        let processor =
            self.survey.machine.get("processor").filter(|_| self.wanted.cluster.programs.is_some())?;
        let problem = || {
            format!(
                "there are programs for amd64 and arm64, and not for {processor}; leave `programs.source` out"
            )
        };
        supply::architecture(processor).is_none().then(problem)
    }

    fn of_system(&self) -> Vec<String> {
        let (machine, mut problems) = (&self.survey.machine, Vec::new());
        if machine.0.is_empty() || !self.is_bare() {
            return problems;
        }
        let system = machine.get("system").unwrap_or_default();
        let mut names = system.split_whitespace();
        if !names.clone().any(|name| FAMILIES.contains(&name)) {
            problems.push(format!(
                "the distribution {} is of neither the Debian nor the Red Hat family; prepare it yourself, with `system.prepare = false`",
                names.next().unwrap_or("without /etc/os-release")
            ));
        }
        let lacks_containerd = self.need(CONTAINERD) != Need::Nothing
            && machine.get("containerd").is_none()
            && containerd_version(self.wanted.cluster).is_none();
        if lacks_containerd && system.split_whitespace().any(|name| name == "rhel" || name == "centos") {
            problems
                .push("its distribution has no containerd; set `containerd.version`, or install one".into());
        }
        problems.extend(machine.get("systemd").is_none().then(|| "it does not run systemd".into()));
        problems
    }

    fn of_clock(&self) -> Option<String> {
        let theirs: i64 = self.survey.machine.number("now").filter(|_| self.is_bare())?;
        let (from, until) = (self.found.now.unix_timestamp(), self.found.until.unix_timestamp());
        let off = theirs.saturating_sub(theirs.clamp(from, until.max(from)));
        let side = if off < 0 { "behind" } else { "ahead of" };
        (off.saturating_abs() > CLOCK_SLACK).then(|| {
            format!("its clock is {} min {side} this machine's; turn on NTP", off.unsigned_abs() / 60)
        })
    }

    fn of_room(&self) -> Vec<String> {
        let (machine, is_control_plane) = (&self.survey.machine, self.host.has(Role::ControlPlane));
        let mib = |key: &str| machine.number::<u64>(key).map(|kib| kib / 1024).filter(|_| self.is_bare());
        let least = if is_control_plane { CONTROL_PLANE_MIB } else { OTHER_MIB };
        let memory = mib("memory").filter(|mib| *mib < least);
        let mut problems =
            Vec::from_iter(memory.map(|mib| format!("it has {mib} MiB of memory, and needs {least}")));
        for folder in ["/var/lib", "/usr/local"] {
            let free = mib(&format!("free {folder}")).filter(|mib| *mib < FREE_DISK_MIB);
            problems
                .extend(free.map(|mib| format!("{folder} has {mib} MiB free, and needs {FREE_DISK_MIB}")));
        }
        let is_kubeadms =
            self.wanted.cluster.install == Install::Kubeadm && is_control_plane && self.is_bare();
        if is_kubeadms && machine.number::<u32>("cores") == Some(1) {
            problems.push("kubeadm wants two processors for a control plane".into());
        }
        problems
    }

    fn of_ports(&self) -> Vec<String> {
        let cluster = self.wanted.cluster;
        let ports = self.survey.machine.all("listens").filter_map(|port| u16::from_str_radix(port, 16).ok());
        let taken: BTreeSet<u16> = ports.collect();
        let kubelet = cluster.settings_on(self.host, Program::Kubelet).kubelet_port();
        let needed = [
            (ETCD, 2379),
            (ETCD, 2380),
            (APISERVER, cluster.api_port),
            (KUBELET, kubelet),
            (HAPROXY, cluster.endpoint.port),
        ];
        let probed = self.wanted.services_on(&self.host.name).iter().filter_map(|one| match one.health {
            Probe::Local { port, .. } => Some((one.service, port)),
            _ => None,
        });
        let clashes = needed
            .into_iter()
            .chain(probed)
            .filter(|(service, port)| self.is_new(service) && taken.contains(port));
        clashes
            .map(|(service, port)| format!("port {port} is in use, and {} needs it", service.name))
            .collect()
    }

    /// What the kubelet that is about to start demands.
    fn of_release(&self) -> Vec<String> {
        let (cluster, machine, mut problems) = (self.wanted.cluster, &self.survey.machine, Vec::new());
        if self.need(KUBELET) < Need::Upgrade {
            return problems;
        }
        let (release, kubelet) = (cluster.kubernetes, cluster.settings_on(self.host, Program::Kubelet));
        let fails_on_v1 =
            kubelet.switch("fail-cgroupv1", "failCgroupV1").unwrap_or(release.kubelet_fails_on_cgroup_v1());
        match machine.get("cgroups") {
            Some("tmpfs") if fails_on_v1 => problems.push(format!(
                "the kubelet {release} exits on cgroup v1; boot with `systemd.unified_cgroup_hierarchy=1`"
            )),
            Some("cgroup2fs") if !release.kubelet_knows_cgroup_v2() => problems.push(format!(
                "the kubelet {release} does not know cgroup v2; boot with `systemd.unified_cgroup_hierarchy=0`"
            )),
            _ => {}
        }
        let is_replaced = containerd_version(cluster).is_some();
        let runtime = machine
            .number::<Version>("containerd")
            .filter(|version| !is_replaced && !Containerd(*version).serves(release));
        problems.extend(runtime.map(|version| {
            format!("containerd {version} and the kubelet {release} share no version of CRI; set `containerd.version`")
        }));
        problems
    }

    fn of_floating_address(&self) -> Vec<String> {
        let Some(floating) = self.wanted.cluster.floating() else { return Vec::new() };
        let (address, mut problems) = (floating.address, Vec::new());
        let floats = |survey: &Survey| survey.files.contains_key(KEEPALIVED_CONFIG);
        let is_held = self.survey.addresses.contains(&address);
        if is_held
            && !floats(self.survey)
            && !self.survey.units.get(KEEPALIVED.name).is_some_and(|unit| unit.is_active)
        {
            problems
                .push(format!("it has the address {address} already, which is to float; choose a free one"));
        }
        if self.need(KEEPALIVED) == Need::Nothing {
            return problems;
        }
        if !is_held && !self.reaches(address) {
            problems.push(format!(
                "the address {address} is to float, but lies outside its networks; choose one inside"
            ));
        }
        let is_known = |survey: &Survey| floats(survey) || survey.addresses.contains(&address);
        if self.survey.machine.get("neighbour").is_some() && !self.found.surveys.values().any(is_known) {
            problems.push(format!(
                "another machine answers at {address}, which is to float; choose a free address"
            ));
        }
        let is_missing =
            |name: &&String| !self.survey.interfaces.is_empty() && !self.survey.interfaces.contains(*name);
        let interface = floating.interface.as_ref().filter(is_missing);
        problems.extend(
            interface.map(|name| format!("it has no interface {name}; correct `balancer.interface`")),
        );
        problems
    }

    /// containerd takes the first file by name.
    fn of_other_plugins(&self) -> Vec<String> {
        let paths = self.survey.machine.all("cni").map(|name| format!("{CNI_FOLDER}/{name}"));
        let earlier =
            paths.filter(|path| self.need(BRIDGE) != Need::Nothing && path.as_str() < BRIDGE_CONFIG);
        earlier
            .map(|path| format!("{path} would win over the bridge; uninstall its plugin, and remove it"))
            .collect()
    }

    fn of_routes(&self) -> Option<String> {
        if self.need(BRIDGE) == Need::Nothing {
            return None;
        }
        let mut others = self.wanted.cluster.nodes().filter(|other| other.name != self.host.name);
        let links: Vec<IpNet> =
            self.survey.machine.all("link").filter_map(|range| range.parse().ok()).collect();
        let is_near =
            |address: &IpAddr| self.reaches(*address) || links.iter().any(|link| link.contains(address));
        let far = others.find(|other| !other.node_addresses.iter().all(is_near))?;
        Some(format!(
            "{} is on none of its networks, so the bridge cannot route to it; use flannel, calico or cilium",
            far.name
        ))
    }
}
