//! A validated cluster. Nothing that takes one checks it again.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};
use time::Duration;

use super::{
    Address, AutoscaledPool, Backup, Balancer, CaKeys, Containerd, Endpoint, Floating, Network, Pki,
};
use super::{Plugin, ProgramSource, Registry, Settings, SpecText};
use crate::cluster::keys::Authority;
use crate::cluster::named::named;
use crate::release::{Etcd, Kubernetes, Program};

const ETCD_CLIENT_PORT: u16 = 2379;
const ETCD_PEER_PORT: u16 = 2380;

#[derive(Debug)]
pub struct Cluster {
    pub name: String,
    pub kubernetes: Kubernetes,
    pub endpoint: Endpoint,
    pub api_port: u16,
    pub install: Install,
    /// From the preset. The only paths that a caller without credentials may ask for; none means no such limit.
    pub anonymous_paths: Vec<String>,
    pub network: Network,
    pub plugin: Plugin,
    pub balancer: Balancer,
    pub prepares_hosts: bool,
    /// None where the runtime is the user's own business.
    pub containerd: Option<Containerd>,
    /// Likewise.
    pub programs: Option<ProgramSource>,
    pub registry: Registry,
    pub backup: Option<Backup>,
    /// When absent, the lock decides.
    pub etcd_version: Option<Etcd>,
    pub etcd_token: Option<String>,
    pub pki: Pki,
    pub extra_sans: BTreeSet<Address>,
    pub oidc: Option<Oidc>,
    pub has_proxy: bool,
    /// Otherwise `has_proxy` follows from the plugin.
    pub is_proxy_stated: bool,
    pub has_dns: bool,
    pub dns_image: Option<String>,
    /// For every host: the preset's settings, then the spec's.
    pub settings: BTreeMap<Program, Settings>,
    /// Ordered by name.
    pub hosts: Vec<Host>,
    /// Ordered by name. Other pools show only in their hosts.
    pub autoscaled: Vec<AutoscaledPool>,
    pub users: Vec<User>,
    pub bindings: Vec<Binding>,
    pub ssh: super::ssh::Ssh,
    pub source: SpecText,
}

impl Cluster {
    pub fn hosts_with(&self, role: Role) -> impl Iterator<Item = &Host> {
        self.hosts.iter().filter(move |host| host.has(role))
    }

    /// The hosts that run a kubelet.
    pub fn nodes(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter().filter(|host| host.runs(Program::Kubelet))
    }

    /// The spec's, or else the lock's, or else the one that suits Kubernetes.
    pub fn etcd(&self, pinned: Option<Etcd>) -> Etcd {
        self.etcd_version.or(pinned).unwrap_or_else(|| self.kubernetes.default_etcd())
    }

    pub fn host(&self, name: &str) -> Option<&Host> {
        self.hosts.binary_search_by(|host| host.name.as_str().cmp(name)).ok().map(|index| &self.hosts[index])
    }

    /// The user's settings for one program on one host. The host's own win, key by key.
    pub fn settings_on(&self, host: &Host, program: Program) -> Settings {
        let mut settings = self.settings.get(&program).cloned().unwrap_or_default();
        if let Some(own) = host.settings.get(&program) {
            settings.overlay(own);
        }
        settings
    }

    /// Everybody who gets a kubeconfig.
    pub fn user_names(&self) -> impl Iterator<Item = &str> {
        ["super-admin", "admin"].into_iter().chain(self.users.iter().map(|user| user.name.as_str()))
    }

    /// Whether the control planes are given a CA's key.
    pub fn hosts_hold_key_of(&self, authority: Authority) -> bool {
        let is_needed = match authority {
            Authority::Cluster => true,
            Authority::Etcd => false,
            Authority::FrontProxy => self.install == Install::Kubeadm,
        };
        is_needed && self.pki.ca_keys == CaKeys::ControlPlane
    }

    pub fn api_url(&self) -> String {
        format!("https://{}", self.endpoint)
    }

    /// Where one control plane's apiserver listens.
    pub fn api_socket(&self, host: &Host) -> SocketAddr {
        SocketAddr::new(host.address, self.api_port)
    }

    pub fn floating(&self) -> Option<&Floating> {
        if let Balancer::Keepalived(floating) = &self.balancer { Some(floating) } else { None }
    }

    /// Whether CoreDNS's second pod waits for a second node, and does not join the first on its node.
    pub fn spreads_dns(&self) -> bool {
        self.has_dns && (self.prepares_hosts || self.plugin != Plugin::None) && self.nodes().nth(1).is_some()
    }

    /// Whether the endpoint is a machine outside the cluster.
    pub fn has_balancer(&self) -> bool {
        let is_direct = |host: &Host| match &self.endpoint.host {
            Address::Name(name) => *name == host.name,
            Address::Ip(ip) => host.addresses.contains(ip),
        };
        self.floating().is_none()
            && (self.endpoint.port != self.api_port || !self.hosts_with(Role::ControlPlane).all(is_direct))
    }

    /// The parts of `kubeadm init` that would install what the spec turns off.
    pub fn skipped_kubeadm_phases(&self) -> Vec<&'static str> {
        let addons = [("addon/coredns", self.has_dns), ("addon/kube-proxy", self.has_proxy)];
        addons.into_iter().filter(|(_, is_wanted)| !is_wanted).map(|(phase, _)| phase).collect()
    }
}

named! {
    /// Who starts the control plane and the kubelets.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    pub enum Install {
        Systemd = "systemd",
        Kubeadm = "kubeadm",
    }
}

named! {
    pub enum Role {
        ControlPlane = "control-plane",
        Etcd = "etcd",
        Worker = "worker",
    }
}

impl Role {
    pub fn runs(self, program: Program) -> bool {
        match program {
            Program::Etcd => self == Self::Etcd,
            Program::Apiserver | Program::ControllerManager | Program::Scheduler => {
                self == Self::ControlPlane
            }
            Program::Kubelet | Program::Proxy => self != Self::Etcd,
        }
    }
}

#[derive(Debug)]
pub struct Host {
    pub name: String,
    /// The first address in the cluster's primary family: the one that other hosts dial.
    pub address: IpAddr,
    /// The first address in each of the cluster's families.
    pub node_addresses: Vec<IpAddr>,
    pub addresses: BTreeSet<IpAddr>,
    pub roles: BTreeSet<Role>,
    /// A control plane's role label included.
    pub labels: BTreeMap<String, String>,
    /// A control plane that is no worker has the role taint too.
    pub taints: BTreeSet<Taint>,
    /// See `Cluster::pod_slices`.
    pub pod_slice: Option<u16>,
    pub etcd_name: String,
    pub etcd_data_dir: String,
    /// Its pool's, then its own.
    pub settings: BTreeMap<Program, Settings>,
}

impl Host {
    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    pub fn runs(&self, program: Program) -> bool {
        self.roles.iter().any(|role| role.runs(program))
    }

    /// Under kubeadm: whether it has settings of its own that only a patch can deliver.
    pub fn has_kubeadm_patches(&self) -> bool {
        self.settings.iter().any(|(program, own)| match program {
            Program::Etcd | Program::Proxy => false,
            Program::Kubelet => !own.config.is_empty(),
            _ => !own.args.is_empty(),
        })
    }

    pub fn etcd_client_url(&self) -> String {
        format!("https://{}", SocketAddr::new(self.address, ETCD_CLIENT_PORT))
    }

    /// Where `etcdctl` on the host itself dials.
    pub fn etcd_local_url(&self) -> String {
        format!("https://127.0.0.1:{ETCD_CLIENT_PORT}")
    }

    pub fn etcd_peer_url(&self) -> String {
        format!("https://{}", SocketAddr::new(self.address, ETCD_PEER_PORT))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Taint {
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    pub effect: &'static str,
}

impl fmt::Display for Taint {
    /// Always with `=`, which old kubelets require.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}:{}", self.key, self.value, self.effect)
    }
}

#[derive(Debug)]
pub struct User {
    pub name: String,
    pub groups: BTreeSet<String>,
    pub lifetime: Option<Duration>,
}

/// Everybody who holds one cluster role, in one namespace or in all.
#[derive(Debug)]
pub struct Binding {
    pub role: String,
    pub namespace: Option<String>,
    pub users: BTreeSet<String>,
    pub groups: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Oidc {
    pub issuer: String,
    pub client_id: String,
    pub username_claim: String,
    pub username_prefix: String,
    pub groups_claim: Option<String>,
    pub groups_prefix: String,
    /// PEM, when the system's roots do not cover the issuer.
    pub ca: Option<String>,
}
