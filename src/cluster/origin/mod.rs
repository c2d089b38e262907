//! Leads a finding about rendered files back to the spec, which is the only file that the user can change.

mod spot;

use std::collections::HashSet;

use spot::{Setting, Spot, Spots};

use crate::base::{FileSet, Finding, Location};
use crate::cluster::spec::rules::SPEC_INVALID;
use crate::cluster::spec::{Cluster, KeyIndex, StatedKey};
use crate::release::Program;

/// Settings that clustergen derives, by a flag's name or a field's last key, and the spec key that each comes from.
const DERIVED: &[(&[&str], &str)] = &[
    (&["secure-port", "bindPort"], "apiserver.port"),
    (&["certSANs"], "apiserver.extra_sans"),
    (&["oidc-issuer-url"], "apiserver.oidc.issuer"),
    (&["oidc-client-id"], "apiserver.oidc.client_id"),
    (&["oidc-username-claim"], "apiserver.oidc.username_claim"),
    (&["oidc-username-prefix"], "apiserver.oidc.username_prefix"),
    (&["oidc-groups-claim"], "apiserver.oidc.groups_claim"),
    (&["oidc-groups-prefix"], "apiserver.oidc.groups_prefix"),
    (&["oidc-ca-file"], "apiserver.oidc.ca"),
    (&["initial-cluster-token"], "etcd.token"),
    (&["cluster-cidr", "clusterCIDR", "podSubnet"], "network.pods"),
    (&["service-cluster-ip-range", "serviceSubnet"], "network.services"),
    (&["cluster-dns", "clusterDNS"], "network.cluster_dns"),
    (&["cluster-domain", "clusterDomain", "dnsDomain"], "network.dns_domain"),
    (&["server", "controlPlaneEndpoint"], "cluster.endpoint"),
    (&["kubernetesVersion"], "cluster.kubernetes"),
];
/// Likewise, from a key of the host.
const DERIVED_FROM_HOST: &[(&[&str], &str)] = &[
    (&["node-labels"], "labels"),
    (&["register-with-taints", "registerWithTaints", "taints"], "taints"),
    (&["data-dir"], "etcd.data_dir"),
];

pub struct Traced {
    /// Each starts at the spec, and keeps the rendered places after that.
    pub findings: Vec<Finding>,
    /// What they point into.
    pub files: FileSet,
}

impl Traced {
    fn new(findings: Vec<Finding>, mut files: FileSet, cluster: &Cluster) -> Self {
        cluster.source.add_to(&mut files);
        Self { findings, files }
    }
}

/// `findings` point into `files`, which were rendered from `cluster` for the folder `out`.
pub fn trace(findings: &[Finding], files: &FileSet, cluster: &Cluster, out: &str) -> Traced {
    if findings.is_empty() {
        return Traced { findings: Vec::new(), files: FileSet::default() };
    }
    let (index, mut spots) = (cluster.source.key_index(), Spots::new(cluster, files, out));
    let findings = findings.iter().map(|finding| {
        let spots: Vec<_> = finding.locations.iter().map(|at| spots.at(&at.place)).collect();
        Finding { locations: locations(finding, &spots, &index), ..finding.clone() }
    });
    Traced::new(findings.collect(), files.clone(), cluster)
}

/// The entries of `files` that stand in the way of another file at `path`: at it, above it or below it.
pub fn of_collision(cluster: &Cluster, path: &str) -> Traced {
    let index = cluster.source.key_index();
    let is_within = |inner: &str, outer: &str| std::path::Path::new(inner).starts_with(outer);
    let in_the_way = index.files().filter(|(stated, _)| is_within(stated, path) || is_within(path, stated));
    let finding = SPEC_INVALID.finding(format!("this is in the way of another file at {path}"));
    let finding = in_the_way
        .fold(finding.help("choose another path"), |finding, (_, file)| finding.at(&file.place, ""));
    Traced::new(vec![finding], FileSet::default(), cluster)
}

fn locations(finding: &Finding, spots: &[Option<Spot>], index: &KeyIndex<'_>) -> Vec<Location> {
    let known = || finding.locations.iter().zip(spots).filter_map(|(at, spot)| Some((at, spot.as_ref()?)));
    let in_spec =
        |entry: StatedKey<'_>, label: &str| Location { place: entry.place, label: label.to_owned() };

    let mut leading: Vec<Location> =
        known().filter_map(|(at, spot)| Some(in_spec(stated(spot, index)?, &at.label))).collect();
    if leading.is_empty() {
        let named = known().flat_map(|(_, spot)| named(finding, spot, index));
        leading.extend(named.map(|entry| in_spec(entry, "")));
    }
    leading.extend(known().filter_map(|(at, spot)| Some(in_spec(derived(spot, index)?, &at.label))));
    if leading.is_empty() {
        let table = known().find_map(|(_, spot)| index.tables(&spot.host, spot.program?).next());
        leading.extend(table.or_else(|| index.at("cluster")).map(|entry| in_spec(entry, "")));
    }
    let mut seen = HashSet::new();
    leading.retain(|at| seen.insert(at.place.clone()));

    let rendered = finding.locations.iter().map(|at| Location {
        place: at.place.clone(),
        label: if at.label.is_empty() { "as rendered".into() } else { format!("as rendered: {}", at.label) },
    });
    leading.into_iter().chain(rendered).collect()
}

/// The entry of `args`, `config` or `files` that was written out at `spot`.
fn stated<'a>(spot: &Spot, index: &'a KeyIndex<'_>) -> Option<StatedKey<'a>> {
    match &spot.setting {
        Setting::Flag(name) => index.flag(&spot.host, spot.program?, name),
        Setting::Field(keys) => index.field(&spot.host, spot.program?, keys),
        Setting::File(path) => index.files().find(|(stated, _)| stated == path).map(|(_, file)| file),
        Setting::Other(_) => None,
    }
}

/// The entries for the program at `spot` that the finding speaks of. A finding about what they imply, such as a
/// setting that they need, points at where the program starts.
fn named<'a>(finding: &Finding, spot: &Spot, index: &'a KeyIndex<'_>) -> Vec<StatedKey<'a>> {
    let text = [&finding.message, &finding.help];
    let words =
        || text.into_iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-'));
    let Some(program) = spot.program else { return Vec::new() };
    let flags = words().filter_map(|word| index.flag(&spot.host, program, word.strip_prefix("--")?));
    // A field in lower case, like `port`, cannot be told from a word of the sentence.
    let fields = words().filter(|word| word.contains(|c: char| c.is_ascii_uppercase()));
    flags.chain(fields.filter_map(|word| index.field(&spot.host, program, &[word]))).collect()
}

/// The spec key from which clustergen worked out what stands at `spot`.
fn derived<'a>(spot: &Spot, index: &'a KeyIndex<'_>) -> Option<StatedKey<'a>> {
    let name = match &spot.setting {
        Setting::Flag(name) if name == "secure-port" && spot.program != Some(Program::Apiserver) => {
            return None;
        }
        Setting::Flag(name) => name,
        Setting::Field(keys) | Setting::Other(keys) => {
            keys.iter().rfind(|key| key.parse::<usize>().is_err())?
        }
        Setting::File(_) => return None,
    };
    let key_in = |rows: &[(&[&str], &'static str)]| {
        rows.iter().find(|(names, _)| names.contains(&name.as_str())).map(|(_, key)| *key)
    };
    match key_in(DERIVED) {
        Some(key) => index.at(key),
        None => key_in(DERIVED_FROM_HOST).and_then(|key| index.of_host(&spot.host, key)),
    }
}
