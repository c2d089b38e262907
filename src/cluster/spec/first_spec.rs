//! The text of a first spec.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv6Addr};

use serde_json::json;

use super::{Address, Endpoint, Plugin, Role, values};
use crate::cluster::templates;
use crate::release::Kubernetes;

/// For HAProxy, since the apiserver on the same host has 6443.
const FLOATING_PORT: u16 = 8443;

pub struct FirstSpec {
    name: String,
    kubernetes: String,
    endpoint: Option<String>,
    install: String,
    /// None to go by the endpoint.
    pub balancer: Option<String>,
    pub etcd: Option<String>,
    pub programs: String,
    pub plugin: String,
    hosts: BTreeMap<String, (Vec<String>, BTreeSet<Role>)>,
}

impl FirstSpec {
    pub fn new(name: String, kubernetes: Option<String>, endpoint: Option<String>, install: String) -> Self {
        let kubernetes = kubernetes.unwrap_or_else(|| Kubernetes::newest().with_patch().to_string());
        let (programs, plugin) = ("upstream".into(), Plugin::Bridge.name().into());
        Self {
            name,
            kubernetes,
            endpoint,
            install,
            balancer: None,
            etcd: None,
            programs,
            plugin,
            hosts: BTreeMap::new(),
        }
    }

    /// A host may be added once for each of its roles.
    pub fn add_host(&mut self, name: String, addresses: Vec<String>, role: Role) {
        let (known, roles) = self.hosts.entry(name).or_default();
        let new: Vec<String> = addresses.into_iter().filter(|address| !known.contains(address)).collect();
        known.extend(new);
        roles.insert(role);
    }

    fn floats(&self) -> bool {
        let is_free = |ip: IpAddr| {
            self.hosts.values().flat_map(|(own, _)| own).all(|own| values::ip(own).ok() != Some(ip))
        };
        match (&self.balancer, self.endpoint.as_ref().map(|text| values::endpoint(text, FLOATING_PORT))) {
            (Some(kind), _) => kind == "keepalived",
            (None, Some(Ok(Endpoint { host: Address::Ip(ip), port }))) => port != 6443 && is_free(ip),
            _ => false,
        }
    }

    /// For the hosts whose address ends like an earlier one's. The default ranges have 256 slices.
    fn pod_slices(&self) -> BTreeMap<&String, u8> {
        let end = |addresses: &[String]| Some(values::last_byte(values::ip(addresses.first()?).ok()?));
        let hosts = self.hosts.iter().filter(|_| self.plugin == Plugin::Bridge.name());
        let ends: Vec<(&String, u8)> = hosts.filter_map(|(name, (own, _))| Some((name, end(own)?))).collect();
        let mut seen = BTreeSet::new();
        let later = ends.iter().filter(|(_, end)| !seen.insert(*end)).map(|(name, _)| *name);
        later.zip((0..=u8::MAX).rev().filter(|free| ends.iter().all(|(_, end)| end != free))).collect()
    }

    /// Roles that no host was given go to the control planes. With no host at all, there is a sample one.
    pub fn text(mut self) -> String {
        if self.hosts.is_empty() {
            self.add_host("node1".into(), vec!["192.0.2.11".into()], Role::ControlPlane);
        }
        for role in [Role::Etcd, Role::Worker] {
            if self.hosts.values().all(|(_, roles)| !roles.contains(&role)) {
                let control_planes =
                    self.hosts.values_mut().filter(|(_, roles)| roles.contains(&Role::ControlPlane));
                control_planes.for_each(|(_, roles)| roles.extend([role]));
            }
        }
        let floats = self.floats();
        if let Some(endpoint) = self.endpoint.as_mut().filter(|_| floats)
            && let Ok(whole) = values::endpoint(endpoint, FLOATING_PORT)
        {
            *endpoint = whole.to_string();
        }
        let release = values::full_version(&self.kubernetes).map(Kubernetes);
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let slices = self.pod_slices();
        let hosts = self.hosts.iter().map(|(name, (addresses, roles))| {
            let is_bare = values::is_word(name, "-_");
            json!({
                "key": if is_bare { name.clone() } else { quoted(name) },
                "pod_slice": slices.get(name).map(ToString::to_string).unwrap_or_default(),
                "addresses": toml::Value::from(addresses.clone()).to_string(),
                "roles": toml::Value::from(roles.iter().map(|role| role.name()).collect::<Vec<_>>()).to_string(),
            })
        });
        let mut addresses = self.hosts.values().flat_map(|(addresses, _)| addresses);
        let values = json!({
            "name": quoted(&self.name),
            "kubernetes": quoted(&self.kubernetes),
            "endpoint": self.endpoint.as_deref().map(quoted).unwrap_or_default(),
            "install": quoted(&self.install),
            "floats": floats,
            "etcd": self.etcd.as_deref().map(quoted).unwrap_or_default(),
            "programs": quoted(&self.programs),
            "plugin": quoted(&self.plugin),
            "prepares": release.is_ok_and(Kubernetes::kubelet_suits_containerd),
            "hosts": hosts.collect::<Vec<_>>(),
            "ipv6_only": addresses.all(|address| address.parse::<Ipv6Addr>().is_ok()),
        });
        templates::render("spec", &values)
    }
}
