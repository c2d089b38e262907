//! The table of certificates. A new certificate is a new row.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};

use time::Duration;

use crate::base::x509::Certificate;
use crate::base::x509::Usage::{self, Client, Server};
use crate::cluster::keys::Authority::{self, Cluster as ClusterCa, Etcd, FrontProxy};
use crate::cluster::spec::{Address, Cluster, Host, Install, Role, User};
use crate::release::Program;

/// Bound to `cluster-admin` in `cluster/`. Unlike `system:masters`, that can be undone.
pub const ADMIN_GROUP: &str = "kubeadm:cluster-admins";
pub(super) const MASTERS: &str = "system:masters";

/// One kind of certificate that hosts hold.
pub struct Leaf {
    /// Its path under `/etc/kubernetes/pki`, without `.crt` or `.key`.
    name: &'static str,
    authority: Authority,
    usages: &'static [Usage],
    is_held: fn(&Holder<'_>) -> bool,
    subject: fn(&Holder<'_>) -> Subject,
    names: fn(&Holder<'_>) -> Vec<Address>,
}

/// A common name and a group.
type Subject = (String, Option<&'static str>);

/// A host, with what a row needs to know about it.
pub struct Holder<'a> {
    pub cluster: &'a Cluster,
    pub host: &'a Host,
    /// The control plane on which `kubeadm init` runs.
    pub is_first: bool,
}

macro_rules! leaves {
    ($($(#[$doc:meta])* $row:ident: $name:literal, $authority:expr, $usages:expr, $is_held:expr, $subject:expr, $names:expr;)+) => {
        impl Leaf {
            $(
                $(#[$doc])*
                pub const $row: Self = Self {
                    name: $name, authority: $authority, usages: &$usages, is_held: $is_held, subject: $subject, names: $names,
                };
            )+
            const ALL: &[Self] = &[$(Self::$row),+];
        }
    };
}

leaves! {
    /// Also a client certificate, because etcd's own gateway dials etcd with it (etcd-io/etcd#9785).
    ETCD_SERVER: "etcd/server", Etcd, [Server, Client], is_etcd, own_name, etcd_names;
    ETCD_PEER: "etcd/peer", Etcd, [Server, Client], is_etcd, own_name, etcd_names;
    ETCD_HEALTHCHECK: "etcd/healthcheck-client", Etcd, [Client], is_etcd, |_| user("kube-etcd-healthcheck-client"), no_names;
    APISERVER: "apiserver", ClusterCa, [Server], is_control_plane, |_| user("kube-apiserver"), apiserver_names;
    APISERVER_TO_ETCD: "apiserver-etcd-client", Etcd, [Client], is_control_plane, |_| user("kube-apiserver-etcd-client"), no_names;
    APISERVER_TO_KUBELET: "apiserver-kubelet-client", ClusterCa, [Client], is_control_plane, |_| user(Leaf::KUBELET_CALLER), no_names;
    FRONT_PROXY: "front-proxy-client", FrontProxy, [Client], is_control_plane, |_| user(Leaf::FRONT_PROXY_NAME), no_names;
    CONTROLLER_MANAGER: "controller-manager", ClusterCa, [Client], is_control_plane, |_| user(Leaf::CONTROLLER_MANAGER_USER), no_names;
    SCHEDULER: "scheduler", ClusterCa, [Client], is_control_plane, |_| user(Leaf::SCHEDULER_USER), no_names;
    KUBELET_SERVER: "kubelet", ClusterCa, [Server], is_node, node, host_names;
    KUBELET_CLIENT: "kubelet-client", ClusterCa, [Client], is_node, node, no_names;
    PROXY: "kube-proxy", ClusterCa, [Client], runs_proxy_unit, |_| user(Leaf::PROXY_USER), no_names;
    /// kubeadm would make these two itself if they were missing.
    ADMIN: "admin", ClusterCa, [Client], runs_kubeadm_control_plane, host_admin, no_names;
    SUPER_ADMIN: "super-admin", ClusterCa, [Client], needs_super_admin, |_| ("kubernetes-super-admin".into(), Some(MASTERS)), no_names;
}

impl Leaf {
    pub const KUBELET_CALLER: &str = "kube-apiserver-kubelet-client";
    pub const FRONT_PROXY_NAME: &str = "front-proxy-client";
    pub const CONTROLLER_MANAGER_USER: &str = "system:kube-controller-manager";
    pub const SCHEDULER_USER: &str = "system:kube-scheduler";
    pub const PROXY_USER: &str = "system:kube-proxy";

    /// Where its files lie on a host, without `.crt` or `.key`.
    pub fn stem(&self) -> String {
        format!("/etc/kubernetes/pki/{}", self.name)
    }

    pub fn is_key_path(path: &str) -> bool {
        path.strip_suffix(".key").is_some_and(|stem| Self::ALL.iter().any(|leaf| leaf.stem() == stem))
    }

    pub fn is_held_by(&self, holder: &Holder<'_>) -> bool {
        (self.is_held)(holder)
    }

    pub fn user(&self, holder: &Holder<'_>) -> String {
        (self.subject)(holder).0
    }

    pub fn id(&self, host: &Host) -> String {
        format!("hosts/{}{}", host.name, self.stem())
    }
}

fn is_etcd(holder: &Holder<'_>) -> bool {
    holder.host.has(Role::Etcd)
}

fn is_control_plane(holder: &Holder<'_>) -> bool {
    holder.host.has(Role::ControlPlane)
}

fn is_node(holder: &Holder<'_>) -> bool {
    holder.host.runs(Program::Kubelet)
}

fn runs_proxy_unit(holder: &Holder<'_>) -> bool {
    is_node(holder) && holder.cluster.has_proxy && holder.cluster.install == Install::Systemd
}

fn runs_kubeadm_control_plane(holder: &Holder<'_>) -> bool {
    is_control_plane(holder) && holder.cluster.install == Install::Kubeadm
}

fn needs_super_admin(holder: &Holder<'_>) -> bool {
    runs_kubeadm_control_plane(holder)
        && holder.is_first
        && holder.cluster.kubernetes.kubeadm_has_super_admin()
}

fn user(name: &str) -> Subject {
    (name.to_owned(), None)
}

fn own_name(holder: &Holder<'_>) -> Subject {
    user(&holder.host.name)
}

fn node(holder: &Holder<'_>) -> Subject {
    (format!("system:node:{}", holder.host.name), Some("system:nodes"))
}

fn host_admin(holder: &Holder<'_>) -> Subject {
    let group = if holder.cluster.kubernetes.kubeadm_has_super_admin() { ADMIN_GROUP } else { MASTERS };
    ("kubernetes-admin".into(), Some(group))
}

fn no_names(_: &Holder<'_>) -> Vec<Address> {
    Vec::new()
}

fn host_names(holder: &Holder<'_>) -> Vec<Address> {
    let addresses = holder.host.addresses.iter().copied().map(Address::Ip);
    addresses.chain([Address::Name(holder.host.name.clone())]).collect()
}

fn loopback() -> [Address; 3] {
    let (v4, v6) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
    [Address::Name("localhost".into()), Address::Ip(v4), Address::Ip(v6)]
}

fn etcd_names(holder: &Holder<'_>) -> Vec<Address> {
    [host_names(holder), loopback().into()].concat()
}

fn apiserver_names(holder: &Holder<'_>) -> Vec<Address> {
    let cluster = holder.cluster;
    let full_name = format!("kubernetes.default.svc.{}", cluster.network.dns_domain);
    let service_names = ["kubernetes", "kubernetes.default", "kubernetes.default.svc", &full_name];
    (host_names(holder).into_iter())
        .chain(loopback())
        .chain(service_names.map(|name| Address::Name(name.into())))
        .chain(cluster.network.api_addresses().map(Address::Ip))
        .chain([cluster.endpoint.host.clone()])
        .chain(cluster.extra_sans.iter().cloned())
        .collect()
}

/// What one certificate must say.
#[derive(Debug)]
pub struct Request {
    /// Its key in the store, and its path in the output without `.crt`: `users/alice`.
    pub id: String,
    pub authority: Authority,
    pub common_name: String,
    pub groups: BTreeSet<String>,
    pub names: BTreeSet<Address>,
    pub usages: &'static [Usage],
    pub lifetime: Duration,
}

impl Request {
    pub fn user_id(name: &str) -> String {
        format!("users/{name}")
    }

    /// Whether a certificate says exactly this. Its issuer, key and dates are the caller's to judge.
    pub fn is_met_by(&self, certificate: &Certificate) -> bool {
        let names = certificate.dns_names.iter().cloned().map(Address::Name);
        let names: BTreeSet<Address> =
            names.chain(certificate.addresses.iter().copied().map(Address::Ip)).collect();
        certificate.common_name == self.common_name
            && certificate.groups.iter().cloned().collect::<BTreeSet<_>>() == self.groups
            && names == self.names
            && [Server, Client]
                .into_iter()
                .all(|usage| certificate.allows(usage) == self.usages.contains(&usage))
    }
}

/// Every certificate that the cluster needs.
pub fn requests(cluster: &Cluster, first_control_plane: &str) -> Vec<Request> {
    let lifetime = cluster.pki.lifetime;
    let mut requests = Vec::new();
    for host in &cluster.hosts {
        let holder = Holder { cluster, host, is_first: host.name == first_control_plane };
        for leaf in Leaf::ALL.iter().filter(|leaf| leaf.is_held_by(&holder)) {
            let (common_name, group) = (leaf.subject)(&holder);
            requests.push(Request {
                id: leaf.id(host),
                authority: leaf.authority,
                common_name,
                groups: group.map(str::to_owned).into_iter().collect(),
                names: (leaf.names)(&holder).into_iter().collect(),
                usages: leaf.usages,
                lifetime,
            });
        }
    }
    let person = |file: &str, name: &str, groups, lifetime| Request {
        id: Request::user_id(file),
        authority: ClusterCa,
        common_name: name.to_owned(),
        groups,
        names: BTreeSet::new(),
        usages: &[Client],
        lifetime,
    };
    requests.push(person("super-admin", "kubernetes-super-admin", [MASTERS.to_owned()].into(), lifetime));
    requests.push(person("admin", "kubernetes-admin", [ADMIN_GROUP.to_owned()].into(), lifetime));
    for User { name, groups, lifetime: own } in &cluster.users {
        requests.push(person(name, name, groups.clone(), own.unwrap_or(lifetime)));
    }
    requests
}
