//! The spec's top-level tables, put together into a cluster.

use std::collections::BTreeMap;

use super::hosts::{self, StatedHost};
use super::installer::Installer;
use super::settings::{self, ARGS, CONFIG, FILES, Scope};
use super::tree::{At, Key, Kind, Table, Value};
use super::{Address, Cluster, Endpoint, Host, Install, Role, Settings, SpecText, table_name};
use super::{
    Containerd, Plugin, ProgramSource, access, backup, balancer, include, network, pki, plugin, pools, preset,
};
use super::{programs, runtime, ssh, values, versions};
use crate::release::{Kubernetes, Program};

const SCHEMA_VERSION: i64 = 1;
/// Every host gets its own copy of its programs' settings and files, and a render holds them all in memory.
const MAX_COPIED_BYTES: usize = 2 << 30;

pub const SPEC: Key = Key::new("", Kind::Table(KEYS)).about("One Kubernetes cluster.");

const KEYS: &[Key] = &[
    Key::new("schema", Kind::Integer(SCHEMA_VERSION, SCHEMA_VERSION))
        .required("`schema = 1` as the first line")
        .about("The version of this format."),
    include::INCLUDE,
    Key::new("cluster", Kind::Table(CLUSTER)).required("`[cluster]`").about("What the cluster is."),
    Key::new("etcd", Kind::Table(ETCD)).about("Settings for every etcd member."),
    Key::new("apiserver", Kind::Table(APISERVER)).about("Settings for every kube-apiserver."),
    Key::new("controller_manager", Kind::Table(&[ARGS, FILES]))
        .about("Settings for every kube-controller-manager."),
    Key::new("scheduler", Kind::Table(&[ARGS, CONFIG, FILES])).about("Settings for every kube-scheduler."),
    Key::new("kubelet", Kind::Table(&[ARGS, CONFIG, FILES])).about("Settings for every kubelet."),
    Key::new("proxy", Kind::Table(PROXY)).about("Settings for every kube-proxy."),
    Key::new("network", Kind::Table(network::KEYS))
        .about("Address ranges. The first service range decides the primary family."),
    Key::new("balancer", Kind::Table(balancer::KEYS)).about("What answers at the endpoint."),
    Key::new("system", Kind::Table(runtime::SYSTEM)).about("The hosts' operating system."),
    Key::new("containerd", Kind::Table(runtime::CONTAINERD))
        .about("With this table or `system.prepare`, containerd's whole config is rendered."),
    Key::new("programs", Kind::Table(programs::KEYS)).about("Where the hosts get etcd and Kubernetes."),
    Key::new("registry", Kind::Table(runtime::REGISTRY)).about("Where the nodes get images."),
    Key::new("pools", Kind::Map(&pools::POOL)).about("What several hosts share, by pool name."),
    Key::new("hosts", Kind::Map(&hosts::HOST))
        .required("a host: `[hosts.cp1]`, then `addresses = [\"192.0.2.11\"]`")
        .about("The machines, by host name."),
    Key::new("dns", Kind::Table(DNS)).about("CoreDNS."),
    Key::new("pki", Kind::Table(pki::KEYS)).about("Keys and certificates."),
    Key::new("ssh", Kind::Table(ssh::KEYS)).about("How `apply` reaches the hosts."),
    Key::new("users", Kind::Map(&access::USER)).about("People who get a kubeconfig, by user name."),
    Key::new("bindings", Kind::Tables(&access::BINDING)).about("Who may do what."),
];

const CLUSTER: &[Key] = &[
    Key::new("name", Kind::Text)
        .required("`name = \"prod\"` under `[cluster]`")
        .about("Names the lock, the key store and the output folder. It cannot change."),
    Key::new("kubernetes", Kind::Text)
        .required("`kubernetes = \"1.34.3\"` under `[cluster]`")
        .example("1.34.3")
        .about("The release, with all three numbers."),
    Key::new("install", Kind::Choice(|| Install::ALL.map(Install::name).into()))
        .default("systemd")
        .about("Who starts the control plane and the kubelets."),
    Key::new("profile", Kind::Choice(|| preset::PRESETS.map(|(word, _)| word).into()))
        .default("default")
        .about("A preset of settings."),
    Key::new("endpoint", Kind::Text)
        .example("api.example.test:6443")
        .about("The host and port at which clients reach the API. Needed with several control planes."),
];

const ETCD: &[Key] = &[
    Key::new("version", Kind::Text)
        .example("3.5.16")
        .about("By default kubeadm's pairing at the first render, then pinned in the lock."),
    Key::new("token", Kind::Text).about("The initial cluster token. By default unique to the cluster."),
    Key::new("backup", Kind::Table(backup::KEYS))
        .about("With this table, each member takes snapshots on a timer."),
    ARGS,
    FILES,
];

const APISERVER: &[Key] = &[
    Key::new("port", Kind::Integer(1, 65535))
        .default("6443")
        .about("The port on which each apiserver listens."),
    Key::new("extra_sans", Kind::TEXTS).about("More names and addresses for the serving certificate."),
    Key::new("oidc", Kind::Table(access::OIDC)).about("Sign-in through an OpenID Connect provider."),
    ARGS,
    FILES,
];

const PROXY: &[Key] = &[
    Key::new("enabled", Kind::Boolean).default("true").about(
        "Set to false for a network plugin that replaces kube-proxy. With cilium, false is the default.",
    ),
    ARGS,
    CONFIG,
    FILES,
];

const DNS: &[Key] = &[
    Key::new("enabled", Kind::Boolean).default("true").about("Set to false to install cluster DNS yourself."),
    Key::new("image", Kind::Text).about("The container image, for the systemd install."),
];

/// The cluster is yet to get its `source`, which the reader has borrowed.
pub fn read(root: Table<'_>) -> Option<Cluster> {
    let reader = root.reader;
    root.read("schema", check_schema);

    let general = root.table("cluster");
    let name = general.parse("name", |text| values::plain_name(text, "-_."));
    let kubernetes = general.read("kubernetes", versions::kubernetes);
    let installer = general.read_or_default("install", |value| Installer::read(value, kubernetes));
    let preset = general.read("profile", |value| preset::read(value, &installer)).unwrap_or_default();

    let tables = BTreeMap::from(Program::ALL.map(|program| (program, root.table(table_name(program)))));
    let (etcd, apiserver) = (&tables[&Program::Etcd], &tables[&Program::Apiserver]);
    let etcd_version = etcd.read("version", |value| versions::etcd(value, kubernetes));
    let etcd_token = etcd.read("token", |value| value.text().map(str::to_owned));
    let api_port = apiserver.read_or_default("port", port);
    let extra_sans =
        apiserver.read("extra_sans", |value| value.list(|item| item.parse(values::subject_name)));
    let oidc = apiserver.read("oidc", |value| {
        let what = "prefixes for the provider's users and groups";
        installer.needs(value, Kubernetes::has_oidc_prefixes, what)?;
        access::oidc(value)
    });
    let backup = etcd.read("backup", |value| {
        backup::read(value, etcd_version.or(kubernetes.map(Kubernetes::default_etcd)))
    });
    let (network, proxy) = (root.table("network"), &tables[&Program::Proxy]);
    let stated_plugin = network.get("plugin");
    let plugin = network.read_or_default("plugin", |value| value.choice(&Plugin::ALL, Plugin::name));
    let is_proxy_stated = proxy.get("enabled").is_some();
    let has_proxy = proxy.read_or_default("enabled", |value| value.boolean())
        && (plugin != Plugin::Cilium || is_proxy_stated);

    let scope = Scope { installer: &installer, etcd: etcd_version, preset: &preset, is_host: false };
    let mut settings = preset.settings.clone();
    for (program, table) in tables {
        settings.entry(program).or_default().overlay(&settings::read(&table, program, &scope));
    }

    let network = network::read(network, &installer);
    let of_host = Scope { is_host: true, ..scope };
    let pools = root.get("pools").map(|value| pools::read(&value, &of_host)).unwrap_or_default();
    let hosts = root.read("hosts", |value| hosts::read(value, &pools, &of_host));
    let endpoint = match general.get("endpoint") {
        Some(value) => value.parse_at(|text| values::endpoint(text, api_port)).map(Some),
        None => hosts.as_ref().and_then(|hosts| check_no_endpoint_needed(&general, hosts)).map(|()| None),
    };
    let dns = root.table("dns");
    let has_dns = dns.read_or_default("enabled", |value| value.boolean());
    let dns_image = dns.read("image", |value| {
        installer.needs_systemd(value, "kubeadm chooses the CoreDNS image")?;
        value.parse(|text| values::plain_name(text, "-_./:@"))
    });
    let prepares_hosts = runtime::prepares(root.table("system"), &installer);
    let containerd = root.read("containerd", |value| runtime::containerd(value, &installer));
    let containerd = containerd.or_else(|| prepares_hosts.then(Containerd::default));
    let registry = runtime::registry(root.table("registry"), containerd.is_some());
    let (programs, balancer) =
        (programs::read(root.table("programs")), balancer::read(root.table("balancer")));
    if prepares_hosts && programs.is_none() && containerd.as_ref().is_some_and(|one| one.version.is_some()) {
        let help = "set `programs.source`, or remove `version` to get the distribution's";
        root.get("containerd")?.key_error("nothing would install this version of containerd", help);
    }
    let pki = pki::read(root.table("pki"), &installer);
    let ssh = ssh::read(root.table("ssh"));
    let users = root.get("users").map(|value| access::users(&value)).unwrap_or_default();
    let bindings = root.get("bindings").map(|value| access::bindings(&value)).unwrap_or_default();

    let (network, hosts) = (network?, hosts?);
    network.check_room(reader, &hosts, &settings);
    if has_dns {
        network.check_dns_service(reader, &installer);
    }
    check_copies(&root.get("hosts")?, &hosts, &settings);
    if let Some(Some(At { value: Endpoint { host: Address::Ip(ip), .. }, place })) = &endpoint {
        network.check_outside(reader, &At { value: *ip, place: place.clone() });
    }
    // All are checked, even after a bad one.
    let hosts =
        Vec::from_iter(hosts.into_iter().map(|host| hosts::finish(reader, host, &network, kubernetes)));
    let hosts: Vec<Host> = hosts.into_iter().collect::<Option<_>>()?;
    let endpoint = endpoint?;
    let around =
        balancer::Surroundings { endpoint: endpoint.as_ref(), api_port, network: &network, hosts: &hosts };
    let balancer = balancer?.finish(reader, &around)?;
    let endpoint = match endpoint {
        Some(stated) => stated.value,
        None => {
            let only = hosts.iter().find(|host| host.has(Role::ControlPlane))?;
            Endpoint { host: Address::Ip(only.address), port: api_port }
        }
    };
    let autoscaled = pools::autoscaled(pools, network.families().next()?);
    let cluster = Cluster {
        name: name?,
        kubernetes: kubernetes?,
        endpoint,
        api_port,
        install: installer.install,
        anonymous_paths: preset.anonymous_paths,
        network: network.finish(),
        plugin,
        balancer,
        prepares_hosts,
        containerd,
        programs,
        registry,
        backup,
        etcd_version,
        etcd_token,
        pki,
        extra_sans: extra_sans.into_iter().flatten().collect(),
        oidc,
        has_proxy,
        is_proxy_stated,
        has_dns,
        dns_image,
        settings,
        hosts,
        autoscaled,
        users,
        bindings,
        source: SpecText::default(),
        ssh,
    };
    if let (Some(ProgramSource::Folder(_)), Some(pool)) = (&cluster.programs, cluster.autoscaled.first()) {
        let message = format!("the machines of the pool {} cannot reach a folder here", pool.name);
        root.get("programs")?.key_error(message, "serve the folder over HTTP, and give its URL as `source`");
    }
    stated_plugin.map_or(Some(()), |stated| plugin::check(&stated, &cluster))?;
    Some(cluster)
}

fn check_schema(value: &Value<'_>) -> Option<()> {
    // It is how lint tells a spec from a part of one.
    if value.place().path != value.reader.start().path {
        return value
            .reject("`schema` cannot be in an included file", "move it to the first line of the spec");
    }
    let schema = value.integer().filter(|schema| *schema != SCHEMA_VERSION)?;
    let message = format!("this clustergen reads schema {SCHEMA_VERSION}, not {schema}");
    value.reject(message, "upgrade clustergen, or write `schema = 1`")
}

fn port(value: &Value<'_>) -> Option<u16> {
    let port = u16::try_from(value.integer()?).ok().filter(|port| *port != 0);
    port.or_else(|| value.reject(format!("`{}` is not a port", value.path), "use a number from 1 to 65535"))
}

fn check_copies(value: &Value<'_>, hosts: &[StatedHost], settings: &BTreeMap<Program, Settings>) {
    let copies = |program| hosts.iter().filter(|host| host.runs(program)).count();
    let bytes: usize = settings.iter().map(|(program, settings)| settings.size() * copies(*program)).sum();
    if bytes > MAX_COPIED_BYTES {
        let message = format!(
            "the programs' settings and files come to {} MiB over all hosts, and the limit is {} GiB",
            bytes >> 20,
            MAX_COPIED_BYTES >> 30
        );
        value.key_error(message, "deliver large files some other way");
    }
}

fn check_no_endpoint_needed(general: &Table<'_>, hosts: &[StatedHost]) -> Option<()> {
    let mut control_planes = hosts.iter().filter(|host| host.roles.contains(&Role::ControlPlane));
    let Some(second) = control_planes.nth(1) else { return Some(()) };
    general.reader.conflict(
        &general.place,
        (&second.name.place, "a second control plane"),
        "several control planes need an `endpoint` that reaches them all".into(),
        "add `endpoint = \"api.example.test:6443\"` under `[cluster]`, with your load balancer's name or address",
    );
    None
}
