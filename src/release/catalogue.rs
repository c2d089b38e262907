//! The known releases, and what goes with what: kubeadm's images, etcd pairings and version skew.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::questions::load;
use super::table::{Row, Support, Table};
use super::{Etcd, Evidence, Kubernetes, Program, Version};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KubernetesCatalogue {
    latest: Vec<Version>,
    oldest_coredns: Version,
    kubeadm: BTreeMap<Version, KubeadmPairing>,
    etcd: BTreeMap<Version, EtcdFloor>,
    skew: BTreeMap<Version, Skew>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EtcdCatalogue {
    latest: Vec<Version>,
    first_sound: Vec<Version>,
}

static KUBERNETES: LazyLock<KubernetesCatalogue> =
    LazyLock::new(|| load(include_str!("../../profiles/kubernetes/releases.toml")));
static ETCD: LazyLock<EtcdCatalogue> =
    LazyLock::new(|| load(include_str!("../../profiles/etcd/releases.toml")));

/// What one kubeadm release installs and demands.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KubeadmPairing {
    pub etcd: Etcd,
    /// Below this, the `ExternalEtcdVersion` preflight check fails. Absent where it is unconfirmed.
    pub minimum_etcd: Option<Etcd>,
    /// Absent before kubeadm installed CoreDNS.
    pub coredns: Option<Version>,
    /// The image tag.
    pub pause: String,
    pub evidence: Evidence,
}

/// The oldest etcd that an apiserver can store its data in, with any settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct EtcdFloor {
    oldest: Etcd,
    reason: String,
}

/// How many minor releases a program may be behind an apiserver. None may be ahead of one.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Skew {
    control_plane: u16,
    node: u16,
}

/// The entry that took effect last, or the first one for a release before them all.
fn in_effect<T>(steps: &BTreeMap<Version, T>, version: Version) -> &T {
    let step = steps.range(..=version).next_back().or(steps.first_key_value());
    step.expect("the catalogue has no empty section").1
}

macro_rules! listed_in {
    ($release:ident, $catalogue:ident) => {
        impl $release {
            /// The latest known patch of every known minor release, oldest first.
            pub fn known() -> impl DoubleEndedIterator<Item = Self> {
                $catalogue.latest.iter().copied().map(Self)
            }

            /// The known minor releases, without a patch, whose latest patch answers `question` with yes. Oldest first.
            pub fn lines_where(question: impl Fn(Self) -> bool) -> impl DoubleEndedIterator<Item = Self> {
                Self::known().filter(move |known| question(*known)).map(Self::line)
            }

            /// The minor release. Compare these to ask how far two releases are apart.
            #[must_use]
            pub fn line(self) -> Self {
                Self(self.0.line())
            }

            /// The oldest known minor release, without a patch.
            pub fn oldest() -> Self {
                Self::known().next().expect("the catalogue lists a release").line()
            }

            /// The latest known patch of the newest known minor release.
            pub fn newest() -> Self {
                Self::known().next_back().expect("the catalogue lists a release")
            }

            /// Such a release answers as the newest known one, except that what is missing is `Unknown`.
            pub fn is_newer_than_known(self) -> bool {
                self.line() > Self::newest().line()
            }

            /// Gives a bare `1.34` its latest known patch, or patch 0 if none is known.
            #[must_use]
            pub fn with_patch(self) -> Self {
                match self.0.patch {
                    Some(_) => self,
                    None => {
                        Self::known().find(|known| known.line() == self).unwrap_or(Self(self.0.first_patch()))
                    }
                }
            }

            /// The latest known patch of this minor release, unless this one is later still.
            #[must_use]
            pub fn newest_patch(self) -> Self {
                self.line().with_patch().max(self)
            }

            /// The release whose data answers for this one.
            pub(super) fn in_data(self) -> Version {
                if self.is_newer_than_known() { Self::newest().0 } else { self.with_patch().0 }
            }

            pub(super) fn look_up(self, table: &Table, name: &str) -> Support<Row> {
                match table.get(name, self.in_data()) {
                    Support::Never if self.is_newer_than_known() => Support::Unknown,
                    answer if answer.is_absent() && self < Self::oldest() => Support::Unknown,
                    answer => answer,
                }
            }
        }
    };
}
listed_in!(Kubernetes, KUBERNETES);
listed_in!(Etcd, ETCD);

impl Etcd {
    /// If upstream warns against this patch, the first of its minor release that upstream recommends.
    pub fn unsound_until(self) -> Option<Self> {
        let first = ETCD.first_sound.iter().find(|first| first.line() == self.0.line());
        first.copied().map(Self).filter(|first| self.with_patch() < *first)
    }
}

impl Kubernetes {
    /// What a new cluster gets. kubeadm's own patch is the one of its day, with the faults that were found since.
    pub fn default_etcd(self) -> Etcd {
        self.kubeadm_pairing().etcd.newest_patch()
    }

    /// The one that kubeadm installs, unless that cannot read our Corefile.
    pub fn default_coredns(self) -> Version {
        self.kubeadm_pairing().coredns.into_iter().fold(KUBERNETES.oldest_coredns, Version::max)
    }

    /// Where kubeadm looks for images. The last patches of 1.22 to 1.24 went over early.
    pub fn default_registry(self) -> &'static str {
        if self.kubeadm_uses_new_registry() { "registry.k8s.io" } else { "k8s.gcr.io" }
    }

    pub fn kubeadm_pairing(self) -> &'static KubeadmPairing {
        in_effect(&KUBERNETES.kubeadm, self.in_data())
    }

    /// Why no settings can make this release store its data in `etcd`, if that is so.
    pub fn cannot_use(self, etcd: Etcd) -> Option<&'static str> {
        let (_, floor) = KUBERNETES.etcd.range(..=self.in_data()).next_back()?;
        (etcd.with_patch() < floor.oldest).then_some(&floor.reason)
    }

    /// How many minor releases `program` may be behind an apiserver of this release.
    pub fn allowed_lag(self, program: Program) -> u16 {
        let skew = in_effect(&KUBERNETES.skew, self.in_data());
        match program {
            Program::Kubelet | Program::Proxy => skew.node,
            _ => skew.control_plane,
        }
    }
}
