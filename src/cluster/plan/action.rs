//! What steps are made of. `shell` has the command for each.

use std::net::SocketAddr;

use crate::cluster::render::manifest::Object;
use crate::cluster::render::services::{Binary, Package, Probe};
use crate::cluster::spec::ProgramSource;
use crate::release::Etcd;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    ReloadUnits,
    /// A verb with its options, and the units.
    Systemctl(&'static str, Vec<String>),
    StopIfThere(&'static str),
    RestartIfRunning(String),
    /// Sets a kubelet's checkpoint aside if it has another policy, on which the kubelet would exit.
    DropCheckpoint {
        path: String,
        policy: String,
    },
    PutCheckpointBack(String),
    /// Signals a unit that would wait long for its watchers, and gives its other requests this many seconds.
    /// The signal of the stop that follows then ends it at once.
    BeginShutdown(&'static str, u32),
    /// In seconds.
    Pause(u32),
    RemoveFile(String),
    SetAside {
        path: String,
        backup: String,
    },
    /// Hides a package's drop-in behind an empty one at this path.
    MaskDropIn(String),
    ValidateBalancer,
    /// Removes the routes to slices that no node has any more.
    PruneRoutes,
    /// Puts back the files that a failed step replaced.
    PutFilesBack,
    Wait(Condition),
    Etcd(EtcdAction),
    Kubeadm(KubeadmAction),
    Pod(PodAction),
    Api(ApiAction),
    Supply(SupplyAction),
}

/// What brings things from outside onto a host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SupplyAction {
    /// Those that are missing.
    Install(Vec<Package>),
    /// Into the host's store, all or nothing. A folder's files are sent by whoever carries the plan out.
    Fetch {
        source: ProgramSource,
        binaries: Vec<Binary>,
        with_images: bool,
    },
    /// From the store into /usr/local/bin.
    Place(Vec<Binary>),
    ImportImages,
    /// Removes all other versions from the store.
    Keep(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    Healthy(&'static str, Probe),
    /// Nothing listens at this address and port any more.
    Refuses(String),
    /// Something does, at this URL.
    Listens(String),
    HasPrograms(Vec<String>),
    /// The file's digest starts like one of these.
    HoldsOneOf {
        path: String,
        digests: [String; 2],
    },
    /// The encryption config has this key, or none for `identity`.
    HasEncryptionKey {
        name: Option<String>,
        is_first: bool,
    },
}

/// Members go by their peer URLs. A change of membership also succeeds if it finds its work done, since an answer
/// can get lost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EtcdAction {
    ListMembers,
    MembersAre(Vec<String>),
    /// By client URL.
    AreHealthy(Etcd, Vec<String>),
    Snapshot {
        etcd: Etcd,
        data_dir: String,
        source: SnapshotSource,
    },
    /// Keeps this many of the snapshots that steps have taken.
    PruneSnapshots(usize),
    HasNoV2Data(Folders),
    SetDataAside(Folders),
    Add {
        etcd: Etcd,
        name: String,
        url: String,
    },
    /// Overrules the env file's members until the next boot, or `None` to end that.
    JoinWith(Option<String>),
    Promote(String),
    /// Ends this host's connections from a peer that went silent.
    HangUpOn(String),
    Remove(String),
    Move {
        etcd: Etcd,
        from: String,
        to: String,
    },
    /// Through the host's own member, which still runs on somebody else's files and answers at `client_url`.
    MoveOwn {
        etcd: Etcd,
        name: String,
        client_url: String,
        to: String,
    },
    /// Makes a data folder from the snapshot, beside the one in use.
    Unpack(Box<Unpacking>),
    UseUnpacked(Folders),
}

/// Where a member keeps its data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folders {
    pub data: String,
    /// If its log lies apart.
    pub wal: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnapshotSource {
    Member,
    /// The member's database file, for one that does not answer.
    Disk,
    /// Of a member that may not let our certificate in.
    MemberOrDisk,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unpacking {
    pub etcd: Etcd,
    pub data_dir: String,
    pub name: String,
    pub peer_url: String,
    /// As `--initial-cluster` takes them.
    pub members: String,
    pub token: String,
    /// A copy of a member's database has none.
    pub has_checksum: bool,
}

/// `options` are the flags that the release and the host's patches ask for, each with a space before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KubeadmAction {
    Init {
        options: String,
    },
    Join {
        options: String,
    },
    UploadConfig,
    /// With the version on the first control plane.
    Upgrade {
        to: Option<String>,
        options: String,
    },
    WriteManifests {
        is_first: bool,
        options: String,
    },
    WriteKubeletConfig {
        options: String,
    },
    /// Keeps the flags named in `kept`, which kubeadm worked out on the host.
    WriteKubeletFlags {
        arguments: String,
        kept: Vec<&'static str>,
    },
    UpdateProxy,
}

/// Static pods, by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodAction {
    /// Notes their manifests and containers, for `Replace` and `IsReplaced`.
    Remember(Vec<&'static str>),
    /// Stops the container, with this many seconds of grace. The kubelet starts another.
    Restart(&'static str, u32),
    /// Likewise, unless the manifest has changed, so that the kubelet does it.
    Replace(&'static str, u32),
    IsReplaced(&'static str),
    /// Once the kubelet has signalled the old container, which then no longer listens at this socket, ends it after
    /// this many seconds.
    CutShort(&'static str, SocketAddr, u32),
    /// A kubelet waits ever longer with a container that keeps ending, up to five minutes, and forgets that when it starts.
    EndBackoff(&'static str),
    /// Stops the container of a manifest that is gone.
    Stop(&'static str),
    /// Its container is the one that the running kubelet wants.
    IsSettled {
        name: &'static str,
        node: String,
        kubelet_url: String,
    },
}

/// What a cluster's administrator does through the API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ApiAction {
    /// One file of `cluster/`, or all.
    Apply(Option<String>),
    Delete(Object),
    DeleteProxy,
    /// Binds `system:node` to all nodes, under this name.
    GrantNodes(&'static str),
    RevokeNodes(&'static str),
    DeleteNode(String),
    Mark(Mark, Vec<String>, Vec<String>),
    Cordon(String),
    Drain(String),
    Uncordon(String),
    /// No kubelet reports for a Node of this name.
    NodeIsDown(String),
    /// The way of `kubectl logs` and `exec`.
    ReachNode(String),
    ListNodes,
    /// Of a resource as an EncryptionConfiguration names it, where `*.GROUP` and `*.*` stand for many.
    StoreAgain(String),
    ReadAll(String),
    ForgetClientCas,
    ClientCasAreBack,
    ReplaceTokens,
    /// With the endpoint's URL.
    PublishClusterInfo(String),
    /// The CAs that new pods get number at least this many.
    PodsGetCas(usize),
    /// The kind and name of a workload in kube-system.
    RestartPods(&'static str, &'static str),
}

/// What to do to some nodes, with labels, taints or their keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Label,
    Taint,
    Unlabel,
    Untaint,
}

impl Action {
    /// No action if there are no units.
    pub(super) fn systemctl<'a>(
        verb: &'static str,
        units: impl IntoIterator<Item = &'a str>,
    ) -> Option<Self> {
        let units: Vec<String> = units.into_iter().map(str::to_owned).collect();
        (!units.is_empty()).then_some(Self::Systemctl(verb, units))
    }

    /// Whether it would fail once later actions have had their effect, so that a second run must leave it out.
    pub fn happens_once(&self) -> bool {
        matches!(self, Self::Wait(Condition::Refuses(_)) | Self::Etcd(EtcdAction::MoveOwn { .. }))
    }
}

macro_rules! into_action {
    ($($part:ident => $variant:ident),+) => {
        $(impl From<$part> for Action {
            fn from(part: $part) -> Self {
                Self::$variant(part)
            }
        })+
    };
}

into_action!(Condition => Wait, EtcdAction => Etcd, KubeadmAction => Kubeadm, PodAction => Pod, ApiAction => Api, SupplyAction => Supply);
