//! The lock: what the next render must remember of this one. All of it is public.

mod keys;
mod limits;
mod membership;
mod merge;
mod private;
mod revision;
mod swap;
mod way;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};

pub use keys::{encryption_name, fingerprint};
pub use membership::{Member, MemberChanges, State};
pub use private::PrivateRecord;
pub use revision::Revision;
use serde::{Deserialize, Serialize};
pub use swap::{OldCluster, OldEtcd, Starter, must_wait_for_swap};
pub use way::Way;

use crate::base::digest::sha256;
use crate::base::{Refusal, toml_size};
use crate::cluster::keys::{Keyset, Secret, Stage, Store};
use crate::cluster::spec::{Cluster, Install, Network, Plugin, Role};
use crate::release::{Etcd, Kubernetes};

const FORMAT: u32 = 1;
const HEADER: &str = "# Written by clustergen. Commit it with the spec, and do not edit it.\n";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    format: u32,
    /// The spec's file name.
    pub spec: String,
    #[serde(default, skip_serializing_if = "Revision::is_unset")]
    pub revision: Revision,
    pub store: StoreRecord,
    pub cluster: LockedCluster,
    /// Fingerprints and rotation stages, by `Secret::name`.
    pub keys: BTreeMap<String, Keyset<String>>,
    /// Empty while `revision` is unset.
    #[serde(default, skip_serializing_if = "PrivateRecord::is_empty")]
    pub private: PrivateRecord,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoreRecord {
    /// Of the store's plain text.
    pub digest: String,
    pub recipients: BTreeSet<String>,
}

/// The choices that a render made, and the facts that a running cluster depends on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedCluster {
    pub name: String,
    /// The key store's id.
    pub id: String,
    pub kubernetes: Kubernetes,
    pub install: Install,
    pub endpoint: String,
    /// Where `kubeadm init` runs. It stays the same when hosts are added.
    pub first_control_plane: String,
    pub control_planes: BTreeSet<String>,
    /// `pki.key`, which every leaf certificate has.
    pub key: String,
    pub network: Network,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<Plugin>,
    /// Where keepalived and HAProxy answer, and the port that they forward to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub floating: Option<(SocketAddr, u16)>,
    pub etcd: LockedEtcd,
    /// The address that others dial, by host name. It tells a renamed machine from a removed one.
    pub hosts: BTreeMap<String, IpAddr>,
    /// From `import` until the user says that every host runs the rendered files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_swap: Option<OldCluster>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedEtcd {
    pub version: Etcd,
    pub token: String,
    /// By host name.
    pub members: BTreeMap<String, Member>,
}

/// What the user says of the cluster, which no file can tell.
#[derive(Clone, Debug, Default)]
pub enum Liveness {
    #[default]
    Unstated,
    /// With the hosts that lost their disks.
    Running {
        wiped: BTreeSet<String>,
    },
    NotStarted,
    /// The swap after an import is done.
    Swapped,
}

impl Liveness {
    pub fn wiped(&self) -> &BTreeSet<String> {
        static NONE: BTreeSet<String> = BTreeSet::new();
        if let Self::Running { wiped } = self { wiped } else { &NONE }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("has merge-conflict markers; settle the spec, then run `clustergen render --merge`")]
    Conflict,
    #[error("has format {0}, from a newer clustergen; upgrade clustergen")]
    Newer(u32),
    #[error("is damaged ({0}); restore it from git")]
    Damaged(String),
}

impl Lock {
    pub fn new(spec: &str, cluster: LockedCluster, store: &Store, record: StoreRecord) -> Self {
        let (spec, keys) = (spec.to_owned(), keys::names(store));
        let (revision, private) = Default::default();
        Self { format: FORMAT, spec, revision, store: record, cluster, keys, private }
    }

    pub fn parse(text: &str) -> Result<Self, LockError> {
        if text.lines().any(|line| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>")) {
            return Err(LockError::Conflict);
        }
        toml_size::CLUSTER.check(text).map_err(|error| LockError::Damaged(error.to_string()))?;
        let damaged = |error: toml::de::Error| LockError::Damaged(error.message().to_owned());
        let table: toml::Table = text.parse().map_err(damaged)?;
        let format = table.get("format").and_then(toml::Value::as_integer);
        match format.and_then(|format| u32::try_from(format).ok()) {
            Some(FORMAT) => table.try_into().map_err(damaged),
            Some(format) if format > FORMAT => Err(LockError::Newer(format)),
            _ => Err(LockError::Damaged("it states no format".into())),
        }
    }

    pub fn to_text(&self) -> String {
        HEADER.to_owned() + &toml::to_string(self).expect("a lock holds only text and tables")
    }

    /// The stage of the rotation that is under way. One that has ended counts as none.
    pub fn stage(&self, secret: Secret) -> Stage {
        let recorded = self.keys.get(secret.name()).map(|keyset| keyset.stage);
        recorded.filter(|stage| *stage != Stage::DropOld).unwrap_or_default()
    }
}

/// The same for a file that gained a byte order mark or other line ends on its way to or from a backup.
pub fn digest(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    let bytes =
        if text.contains('\r') { sha256(text.replace('\r', "").as_bytes()) } else { sha256(text.as_bytes()) };
    format!("sha256:{bytes}")
}

impl LockedCluster {
    /// kubeadm's preflight check would refuse this etcd, although Kubernetes can use it.
    pub fn etcd_is_too_old_for_kubeadm(&self) -> bool {
        self.kubernetes.kubeadm_pairing().minimum_etcd.is_some_and(|minimum| self.etcd.version < minimum)
    }

    /// What to remember of `cluster`, and how etcd's membership changes. Refuses what a live cluster cannot take.
    pub fn next(
        previous: Option<&Self>,
        cluster: &Cluster,
        id: &str,
        liveness: &Liveness,
    ) -> Result<(Self, MemberChanges), Refusal> {
        let live = previous.filter(|_| !matches!(liveness, Liveness::NotStarted));
        let pinned = previous.map(|locked| locked.etcd.version);
        // Nothing runs on the pinned etcd yet, so it may give way to a sound one that the release can use.
        let pinned = pinned.filter(|etcd| live.is_some() || cluster.kubernetes.cannot_use(*etcd).is_none());
        let pinned = pinned.map(|etcd| {
            if live.is_none() && etcd.unsound_until().is_some() { etcd.newest_patch() } else { etcd }
        });
        let pending_swap = live.and_then(|locked| locked.pending_swap.as_ref());
        let pending_swap = pending_swap.filter(|_| !matches!(liveness, Liveness::Swapped));
        // Before the swap, the members are as imported, and `OldCluster::check` refuses any change to them.
        let live_members = live.filter(|_| pending_swap.is_none()).map(|locked| &locked.etcd.members);
        let (members, changes) = membership::next(live_members, cluster, liveness)?;
        let control_planes: BTreeSet<String> =
            cluster.hosts_with(Role::ControlPlane).map(|host| host.name.clone()).collect();
        // A host that has to join cannot be the first, unless no other is left.
        let first = control_planes.iter().min_by_key(|name| {
            let is_new = previous.is_some_and(|locked| !locked.control_planes.contains(*name));
            let was_another = previous.is_some_and(|locked| locked.first_control_plane != **name);
            (is_new || liveness.wiped().contains(*name), was_another)
        });
        let token = cluster.etcd_token.clone().or_else(|| previous.map(|locked| locked.etcd.token.clone()));
        let next = Self {
            name: cluster.name.clone(),
            id: id.to_owned(),
            kubernetes: cluster.kubernetes,
            install: cluster.install,
            endpoint: cluster.endpoint.to_string(),
            first_control_plane: first.cloned().unwrap_or_default(),
            control_planes,
            key: cluster.pki.key.name().to_owned(),
            network: cluster.network.clone(),
            plugin: Some(cluster.plugin).filter(|plugin| *plugin != Plugin::None),
            floating: cluster
                .floating()
                .map(|one| (SocketAddr::new(one.address, cluster.endpoint.port), cluster.api_port)),
            etcd: LockedEtcd {
                version: cluster.etcd(pinned),
                token: token.unwrap_or_else(|| format!("{}-{id}", cluster.name)),
                members,
            },
            hosts: cluster.hosts.iter().map(|host| (host.name.clone(), host.address)).collect(),
            pending_swap: pending_swap.cloned(),
        };
        match (live, pending_swap) {
            (Some(live), Some(swap)) => swap.check(live, &next, cluster, liveness)?,
            (Some(live), None) => limits::check(live, &next, cluster)?,
            (None, _) => {}
        }
        Ok((next, changes))
    }
}
