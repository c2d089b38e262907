//! A network of test hosts, an operator's machine, and perhaps a load balancer.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use super::host::Host;
use super::programs::Release;
use super::sandbox::{Machine, Switch};

static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

const OPERATOR: [&str; 2] = ["203.0.113.254", "2001:db8:ffff::254"];
const BALANCER: [&str; 2] = ["203.0.113.253", "2001:db8:ffff::253"];

pub struct Lab {
    pub hosts: Vec<Host>,
    /// Its commands start in the site's folder, and have `clustergen` on their path.
    pub operator: Host,
    /// Named after the endpoint. It has a `haproxy` unit that reads /etc/haproxy/haproxy.cfg.
    pub balancer: Option<Host>,
    /// What new hosts get.
    pub release: Release,
    /// A kubeconfig with embedded credentials, which the probes read afresh at each check.
    pub admin: PathBuf,
    /// Holds `HOST.SERVICE.log`.
    pub logs: PathBuf,
    switch: Switch,
    _turn: MutexGuard<'static, ()>,
}

impl Lab {
    /// `name` is the folder for logs, and `site` the folder in which the operator works.
    pub fn new(name: &str, site: &Path, admin: PathBuf, release: Release) -> Self {
        let turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let default = || Path::new(env!("CARGO_TARGET_TMPDIR")).join("logs");
        let logs = env::var_os("CLUSTERGEN_LOGS").map_or_else(default, PathBuf::from).join(name);
        fs::remove_dir_all(&logs).ok();
        fs::create_dir_all(&logs).unwrap();

        let mut switch = Switch::new();
        let product = Path::new(env!("CARGO_BIN_EXE_clustergen"));
        let machine =
            Machine::new("operator", &[(site, "/lab/site"), (product, "/usr/local/bin/clustergen")]);
        let addresses = parse(&OPERATOR);
        switch.plug(&machine, &addresses);
        let operator = Host::new("operator", addresses, machine, logs.clone());
        operator.install(&release);
        Self { hosts: Vec::new(), operator, balancer: None, release, admin, logs, switch, _turn: turn }
    }

    #[track_caller]
    pub fn host(&self, name: &str) -> &Host {
        self.hosts.iter().find(|host| host.name == name).expect("no such host")
    }

    /// A host with the programs installed and nothing running.
    pub fn add_host(&mut self, name: &str, addresses: Vec<IpAddr>) -> &Host {
        let host = self.build(name, addresses);
        self.hosts.push(host);
        self.introduce();
        self.host(name)
    }

    /// Pull the plug: the host's processes and files are gone, and its addresses answer no more.
    pub fn remove_host(&mut self, name: &str) {
        self.hosts.retain(|host| host.name != name);
    }

    /// The same name and addresses, on an empty disk.
    pub fn wipe(&mut self, name: &str) -> &Host {
        let addresses = self.host(name).addresses.clone();
        self.remove_host(name);
        self.add_host(name, addresses)
    }

    /// `endpoint` is an address, or a name that gets one in each family that the hosts use.
    pub fn add_balancer(&mut self, endpoint: &str) -> &Host {
        let in_use = |ours: &IpAddr| self.hosts.iter().any(|host| same_family(&host.addresses, ours));
        let balancer = match endpoint.parse() {
            Ok(address) => self.build("balancer", vec![address]),
            Err(_) => self.build(endpoint, parse(&BALANCER).into_iter().filter(in_use).collect()),
        };
        self.balancer = Some(balancer);
        self.introduce();
        self.balancer.as_ref().unwrap()
    }

    /// What a service has logged so far.
    pub fn log(&self, host: &str, service: &str) -> String {
        let bytes = fs::read(self.logs.join(format!("{host}.{service}.log"))).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub(super) fn machines(&self) -> impl Iterator<Item = &Host> {
        [&self.operator].into_iter().chain(&self.balancer).chain(&self.hosts)
    }

    fn build(&mut self, name: &str, addresses: Vec<IpAddr>) -> Host {
        let machine = Machine::new(name, &[]);
        self.switch.plug(&machine, &addresses);
        let host = Host::new(name, addresses, machine, self.logs.clone());
        host.install(&self.release);
        host
    }

    /// Give every machine a route to the others, and their names.
    fn introduce(&self) {
        let everyone =
            || self.machines().flat_map(|host| host.addresses.iter().map(move |address| (host, address)));
        let names: String = everyone().map(|(host, address)| format!("{address} {}\n", host.name)).collect();
        for host in self.machines() {
            let others =
                everyone().map(|(_, address)| *address).filter(|address| !host.addresses.contains(address));
            host.machine
                .route_to(&others.filter(|other| same_family(&host.addresses, other)).collect::<Vec<_>>());
            host.write("/etc/hosts", format!("127.0.0.1 localhost\n::1 localhost\n{names}").as_bytes());
        }
    }
}

fn parse(addresses: &[&str]) -> Vec<IpAddr> {
    addresses.iter().map(|address| address.parse().unwrap()).collect()
}

fn same_family(addresses: &[IpAddr], other: &IpAddr) -> bool {
    addresses.iter().any(|address| address.is_ipv4() == other.is_ipv4())
}
