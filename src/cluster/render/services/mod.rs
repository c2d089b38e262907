//! What hosts run. A service is a file here and a line in `ALL`: the manifest, the steps, the README and the exports
//! follow from that.

mod apiserver;
mod authentication;
mod backup;
mod binaries;
mod bridge;
mod containerd;
mod controllers;
mod endpoint;
mod etcd;
mod kubelet;
mod packages;
mod proxy;
mod system;

pub use apiserver::{APISERVER, APISERVER_GRACE, ENCRYPTION_PATH};
pub use authentication::{SERVICE_ACCOUNT_KEY, SERVICE_ACCOUNT_KEYS};
pub use backup::{BACKUP, BACKUP_DELAY, snapshots};
pub use binaries::{Binary, Necessity, Publisher, Upstream};
pub use bridge::{BRIDGE, BRIDGE_CONFIG, CNI_FOLDER, ROUTES_SCRIPT};
pub use containerd::{CONTAINERD, CONTAINERD_CONFIG, version as containerd_version};
pub use controllers::{CONTROLLER_MANAGER, SCHEDULER};
pub use endpoint::{HAPROXY, KEEPALIVED, KEEPALIVED_CONFIG};
pub use etcd::{ETCD, ETCD_ENV, ETCDCTL_ENV};
pub use kubelet::{KUBELET, KUBELET_CONFIG, runtime_endpoint};
pub use packages::Package;
pub use proxy::PROXY;
pub use system::{SYSTEM, kernel_settings};

use super::Setup;
use crate::cluster::lock::LockedCluster;
use crate::cluster::pki::Holder;
use crate::cluster::spec::{Cluster, Install, Settings};
use crate::release::{Etcd, Program};

/// In the order in which they start on a host.
pub const ALL: &[&Service] = &[
    SYSTEM,
    CONTAINERD,
    ETCD,
    HAPROXY,
    KEEPALIVED,
    BRIDGE,
    APISERVER,
    CONTROLLER_MANAGER,
    SCHEDULER,
    KUBELET,
    PROXY,
    BACKUP,
];

/// kubeadm runs these as static pods.
pub const CONTROL_PLANE: [&Service; 3] = [APISERVER, CONTROLLER_MANAGER, SCHEDULER];
pub const NODE: [&Service; 2] = [KUBELET, PROXY];

pub struct Service {
    /// Its unit, as `systemctl` takes it: `haproxy`, `backup.timer`. Retiring it needs nothing else.
    pub name: &'static str,
    pub start: Start,
    pub runs_on: fn(&Holder<'_>) -> bool,
    /// The executables that a host needs at `version`.
    pub programs: &'static [&'static str],
    /// What `programs.source` gives the host for it.
    pub binaries: fn(&Service, &Holder<'_>, Etcd) -> Vec<Binary>,
    /// What it needs of the distribution.
    pub packages: fn(&Cluster) -> Vec<Package>,
    /// One word.
    pub version: fn(&Cluster, &LockedCluster) -> String,
    /// Adds its flags, config and files. The user's settings that it leaves are put on top.
    pub configure: fn(&mut Setup<'_>, &mut Settings),
    /// Adds its unit, from the final flags. Not called for what kubeadm starts.
    pub unit: fn(&mut Setup<'_>),
    /// The `systemctl` command by which it takes up new files or a new version.
    pub restart: &'static str,
    /// For one that lingers after a signal: the seconds that it needs, after which a second signal may end it.
    pub grace: fn(&Setup<'_>) -> Option<u32>,
    pub health: fn(&Setup<'_>, &Settings) -> Probe,
    /// For one that a node cannot do without: how the paths start that stay, and keep it working, when the spec
    /// leaves it to the user.
    pub left_behind: &'static [&'static str],
}

/// When a service is started, and restarted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    BeforeEtcd,
    BeforeControlPlane,
    AfterNodes,
    /// It is etcd or a part of Kubernetes, whose steps heed quorum and version skew.
    AsProgram(Program),
}

/// What shows, on its own host, that a service works.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probe {
    /// `/healthz` answers on the loopback address.
    Local {
        port: u16,
        is_tls: bool,
    },
    /// A URL answers the holder of the certificate and key at `stem`.
    AsClient {
        stem: String,
        url: String,
    },
    EtcdMember(Etcd),
    /// Its unit is still active after a moment.
    UnitRuns,
    /// Its process has run for this many seconds.
    StaysUp(u32),
    /// Its container still runs after a moment.
    ContainerRuns,
    /// A shell command succeeds.
    Command(String),
}

impl Probe {
    /// For a unit that systemd calls active only once it works.
    fn is_active(service: &Service) -> Self {
        Self::Command(format!("systemctl is-active {}", service.name))
    }
}

impl Service {
    /// What a description need not say: by default, a package's own unit on every host.
    pub const fn new(name: &'static str, start: Start) -> Self {
        Self {
            name,
            start,
            runs_on: |_| true,
            programs: &[],
            binaries: |_, _, _| Vec::new(),
            packages: |_| Vec::new(),
            left_behind: &[],
            version: |_, _| "any".into(),
            configure: |_, _| {},
            unit: |_| {},
            restart: "restart",
            grace: |_| None,
            health: |_, _| Probe::UnitRuns,
        }
    }

    const fn kubernetes(program: Program) -> Self {
        let version = |_: &Cluster, locked: &LockedCluster| locked.kubernetes.to_string();
        let binaries = |service: &Service, on: &Holder<'_>, _| {
            let own = service.programs.iter().filter(|_| service.is_unit(on.cluster.install));
            own.map(|name| service.kubernetes_binary(name, on.cluster)).collect()
        };
        Self { version, binaries, ..Self::new(program.name(), Start::AsProgram(program)) }
    }

    /// The program under which the spec keeps its settings.
    pub fn program(&self) -> Option<Program> {
        if let Start::AsProgram(program) = self.start { Some(program) } else { None }
    }

    /// Otherwise kubeadm starts it.
    pub fn is_unit(&self, install: Install) -> bool {
        install == Install::Systemd || self.program().is_none_or(|program| program == Program::Etcd)
    }
}

impl PartialEq for Service {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}
