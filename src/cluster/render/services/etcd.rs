//! etcd, with mutual TLS for peers and clients.

use super::{Binary, Necessity, Package, Probe, Publisher, Service, Start};
use crate::base::quote;
use crate::cluster::keys::Authority;
use crate::cluster::lock::State;
use crate::cluster::pki::{Holder, Leaf};
use crate::cluster::render::setup::{Setup, joined};
use crate::cluster::render::{Output, systemd};
use crate::cluster::spec::Settings;
use crate::release::{Etcd, Program};

pub const ETCD: &Service = &Service {
    runs_on: |on| on.host.runs(Program::Etcd),
    programs: &["etcd", "etcdctl"],
    binaries,
    packages: |_| vec![Package::CURL],
    version: |_, locked| locked.etcd.version.to_string(),
    configure,
    unit,
    health: |setup, _| Probe::EtcdMember(setup.locked.etcd.version),
    ..Service::new("etcd", Start::AsProgram(Program::Etcd))
};

pub const ETCD_ENV: &str = "/etc/etcd/etcd.env";
/// Sourced by a shell to point `etcdctl` at the member on the same host.
pub const ETCDCTL_ENV: &str = "/etc/etcd/etcdctl.env";

const RELEASES: &Publisher = &Publisher {
    folder: "https://github.com/etcd-io/etcd/releases/download/v{version}",
    file: "etcd-v{version}-linux-{arch}.tar.gz",
    checksum: "SHA256SUMS",
    member: Some("etcd-v{version}-linux-{arch}/{name}"),
};

fn binaries(service: &Service, _: &Holder<'_>, etcd: Etcd) -> Vec<Binary> {
    let binary = |name| service.binary(name, etcd, RELEASES);
    let utility = (etcd.restores_with_etcdutl() || etcd.needs_v2_check_before_upgrade())
        .then(|| Binary { necessity: Necessity::Optional, ..binary("etcdutl") });
    service.programs.iter().copied().map(binary).chain(utility).collect()
}

fn configure(setup: &mut Setup<'_>, _: &mut Settings) {
    let (host, etcd) = (setup.host, &setup.locked.etcd);
    setup.flag("name", &host.etcd_name);
    setup.flag("data-dir", &host.etcd_data_dir);
    setup.flag("listen-client-urls", joined([host.etcd_client_url(), host.etcd_local_url()]));
    setup.flag("advertise-client-urls", host.etcd_client_url());
    setup.flag("listen-peer-urls", host.etcd_peer_url());
    setup.flag("initial-advertise-peer-urls", host.etcd_peer_url());

    let own = etcd.members.get(&host.name);
    let joined_with = own.and_then(|member| member.joined_with.as_ref());
    let members =
        etcd.members.iter().filter(|(name, _)| joined_with.is_none_or(|present| present.contains(*name)));
    let peers = members.map(|(_, member)| format!("{}={}", member.name, member.peer_url));
    setup.flag("initial-cluster", joined(peers));
    let has_joined = own.is_some_and(|member| member.state == State::Existing);
    setup.flag("initial-cluster-state", if has_joined { "existing" } else { "new" });
    setup.flag("initial-cluster-token", &etcd.token);

    for (prefix, leaf) in [("", Leaf::ETCD_SERVER), ("peer-", Leaf::ETCD_PEER)] {
        setup.pair_flags(&format!("{prefix}cert-file"), &format!("{prefix}key-file"), &leaf);
        setup.trust_flag(&format!("{prefix}trusted-ca-file"), Authority::Etcd);
        setup.flag(&format!("{prefix}client-cert-auth"), true);
    }
    setup.beside(etcdctl);
}

fn etcdctl(setup: &mut Setup<'_>) {
    let release = setup.locked.etcd.version;
    let (ca, (cert, key)) = (setup.trust(Authority::Etcd), setup.pair(&Leaf::ETCD_HEALTHCHECK));
    let names = if release.has_v3_api() {
        ["ENDPOINTS", "CACERT", "CERT", "KEY"]
    } else {
        ["ENDPOINT", "CA_FILE", "CERT_FILE", "KEY_FILE"]
    };
    let mut variables: Vec<_> = names.into_iter().zip([setup.host.etcd_local_url(), ca, cert, key]).collect();
    if release.has_v3_api() && release.etcdctl_defaults_to_v2() {
        variables.push(("API", "3".into()));
    }
    let lines: String = variables.iter().map(|(name, value)| format!("ETCDCTL_{name}={value}\n")).collect();
    setup.file(ETCDCTL_ENV, Output::with_notice(&lines));
}

/// etcd refuses a setting that is both a flag and a variable, so it gets variables alone.
fn unit(setup: &mut Setup<'_>) {
    let variable = |(name, value): (&str, &str)| {
        format!("ETCD_{}={}\n", name.to_uppercase().replace('-', "_"), quote::env_value(value))
    };
    let variables: String = setup.pairs().map(variable).collect();
    setup.settings_file(ETCD_ENV, Output::with_notice(&variables));
    systemd::daemon_with_env(setup, "etcd key-value store", ETCD_ENV);
}
