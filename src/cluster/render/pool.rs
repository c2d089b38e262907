//! The files of a machine in an autoscaled pool: a worker's, with a token in place of its name and certificates.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::services::{self, KUBELET, PROXY, Service, Start};
use super::setup::{Setup, yaml_file};
use super::{Inputs, Output, host_file, kubeadm, kubeconfig};
use crate::base::FileSet;
use crate::cluster::keys::Authority;
use crate::cluster::pki::Leaf;
use crate::cluster::spec::{AutoscaledPool, Install};
use crate::release::Program;

/// The kubeconfig with the token. kubeadm keeps `bootstrap-kubelet` for itself.
const JOIN: &str = "join";
/// The fields that name a serving certificate made ahead.
pub(super) const SERVING_FIELDS: [&str; 2] = ["tlsCertFile", "tlsPrivateKeyFile"];

pub struct Machine {
    /// By path on the machine.
    pub files: BTreeMap<String, Output>,
    /// The units that must run before its own, and those, in start order.
    pub beneath: Vec<&'static str>,
    pub units: Vec<&'static str>,
    /// The spec's private files, which the machine needs and is not given.
    pub withheld: Vec<String>,
}

pub fn machine(inputs: Inputs<'_>, pool: &AutoscaledPool, token: &str) -> Machine {
    let cluster = inputs.cluster;
    let mut kubelet = unnamed(inputs, pool, KUBELET, &[Leaf::KUBELET_CLIENT, Leaf::KUBELET_SERVER]);
    kubelet.flags.remove("node-ip");
    if pool.machine.address.is_ipv6() {
        // Left to itself, a kubelet prefers an IPv4 address.
        kubelet.flag("node-ip", pool.machine.address);
    }
    let join = with_credentials(inputs, json!({ "token": token }));
    let join = kubelet.file(kubeconfig::path(JOIN), Output { private: true, ..join });

    let holder = inputs.holder(&pool.machine);
    let beneath = services::ALL.iter().filter(|one| one.start == Start::BeforeEtcd && (one.runs_on)(&holder));
    let mut setups = Vec::from_iter(beneath.map(|service| Setup::new(inputs, &pool.machine, service)));
    setups.iter_mut().for_each(|setup| (setup.service.unit)(setup));
    let beneath = setups.iter().map(|setup| setup.service.name).collect::<Vec<_>>();
    if cluster.install == Install::Kubeadm {
        kubeadm::join_pool(&mut kubelet, &join);
        setups.push(kubelet);
    } else {
        kubelet.flag("bootstrap-kubeconfig", &join);
        if let Some((_, config)) = &mut kubelet.config {
            config.retain(|field, _| !SERVING_FIELDS.contains(&field.as_str()));
            config.extend(AutoscaledPool::ROTATION.map(|(_, field)| (field.to_owned(), true.into())));
        }
        let proxy = cluster.has_proxy.then(|| proxy(inputs, pool, &kubelet));
        setups.extend([kubelet].into_iter().chain(proxy));
        for setup in &mut setups[beneath.len()..] {
            setup.write_config();
            (setup.service.unit)(setup);
        }
    }
    let units = setups[beneath.len()..].iter().map(|setup| setup.service.name).collect();
    let (withheld, files): (BTreeMap<_, _>, _) = setups
        .into_iter()
        .flat_map(|setup| setup.files)
        .partition(|(path, file)| file.private && *path != join);
    Machine { files, beneath, units, withheld: withheld.into_keys().collect() }
}

/// Adds one machine of each pool as if it were a host in `out`, so that lint judges the pools' settings too.
pub fn add_machines(files: &mut FileSet, inputs: Inputs<'_>, out: &str) {
    for pool in &inputs.cluster.autoscaled {
        let Machine { files: own, withheld, .. } = machine(inputs, pool, "abcdef.0123456789abcdef");
        let settings =
            [Program::Kubelet, Program::Proxy].map(|program| inputs.cluster.settings.get(&program));
        let withheld = withheld.into_iter().filter_map(|path| {
            let text =
                settings.iter().flatten().find_map(|settings| settings.files.get(&path))?.text.as_ref()?;
            Some((path, Output::private(text)))
        });
        for (path, file) in own.into_iter().chain(withheld) {
            files.insert(format!("{out}/{}", host_file(&pool.machine.name, &path)), file.bytes);
        }
    }
}

/// A service as on a named worker, less the name, the `leaves` and the kubeconfig that uses them.
fn unnamed<'a>(
    inputs: Inputs<'a>,
    pool: &'a AutoscaledPool,
    service: &'static Service,
    leaves: &[Leaf],
) -> Setup<'a> {
    let mut setup = Setup::new(inputs, &pool.machine, service);
    setup.flags.remove("hostname-override");
    let pairs = leaves.iter().flat_map(|leaf| ["crt", "key"].map(|end| format!("{}.{end}", leaf.stem())));
    let own: Vec<String> = pairs.chain([kubeconfig::path(service.name)]).collect();
    setup.files.retain(|(path, _)| !own.contains(path));
    setup
}

/// It signs in with the kubelet's certificate, which it reads again when that is renewed.
fn proxy<'a>(inputs: Inputs<'a>, pool: &'a AutoscaledPool, kubelet: &Setup<'_>) -> Setup<'a> {
    let mut proxy = unnamed(inputs, pool, PROXY, &[Leaf::PROXY]);
    let pair =
        format!("{}/kubelet-client-current.pem", kubelet.value("cert-dir").unwrap_or("/var/lib/kubelet/pki"));
    let credentials = json!({ "client-certificate": pair, "client-key": pair });
    proxy.file(kubeconfig::path(PROXY.name), with_credentials(inputs, credentials));
    proxy
}

fn with_credentials(inputs: Inputs<'_>, credentials: Value) -> Output {
    let authority = BASE64_STANDARD.encode(inputs.store.bundle(Authority::Cluster));
    let cluster = json!({ "server": inputs.cluster.api_url(), "certificate-authority-data": authority });
    yaml_file(&kubeconfig::document(&inputs.cluster.name, cluster, "node", credentials))
}
