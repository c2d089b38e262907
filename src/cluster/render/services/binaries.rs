//! The executables that a service needs, and where their projects publish them.

use super::Service;
use crate::base::version::Version;
use crate::cluster::spec::Cluster;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Binary {
    pub version: String,
    pub name: &'static str,
    /// The one that cannot start without it.
    pub service: &'static str,
    pub necessity: Necessity,
    pub publisher: &'static Publisher,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Necessity {
    ThisVersion,
    /// One that a host has from elsewhere stays.
    AnyVersion,
    /// Only rare jobs need it, so a source may lack it.
    Optional,
}

/// The fields of an `Upstream`, with `{name}`, `{version}`, `{line}` (its minor release), `{arch}` and `{static}`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Publisher {
    pub folder: &'static str,
    pub file: &'static str,
    /// May name `{file}`.
    pub checksum: &'static str,
    pub member: Option<&'static str>,
}

pub struct Upstream {
    pub url: String,
    /// A file that has the download's SHA-256.
    pub checksum: String,
    /// Where the download is an archive: the program's path in it.
    pub member: Option<String>,
}

const KUBERNETES: &Publisher = &Publisher {
    folder: "https://dl.k8s.io/release/v{version}/bin/linux/{arch}",
    file: "{name}",
    checksum: "{file}.sha256",
    member: None,
};

impl Service {
    pub(super) fn binary(
        &self,
        name: &'static str,
        version: impl ToString,
        publisher: &'static Publisher,
    ) -> Binary {
        let (version, necessity) = (version.to_string(), Necessity::ThisVersion);
        Binary { version, name, service: self.name, necessity, publisher }
    }

    pub(super) fn kubernetes_binary(&self, name: &'static str, cluster: &Cluster) -> Binary {
        self.binary(name, cluster.kubernetes, KUBERNETES)
    }
}

impl Binary {
    /// In a source, and in a host's store.
    pub fn path(&self) -> String {
        format!("{}/{}", self.version, self.name)
    }

    pub fn is_optional(&self) -> bool {
        self.necessity == Necessity::Optional
    }

    pub fn may_be_any_version(&self) -> bool {
        self.necessity == Necessity::AnyVersion
    }

    /// `linking` is `-static` for a host whose C library is too old for the usual build, and otherwise empty.
    pub fn upstream(&self, arch: &str, linking: &str) -> Upstream {
        let Publisher { folder, file, checksum, member } = self.publisher;
        let line = self.version.parse().map_or(self.version.clone(), |it: Version| it.line().to_string());
        let values = [
            ("{file}", *file),
            ("{name}", self.name),
            ("{version}", &self.version),
            ("{line}", &line),
            ("{arch}", arch),
            ("{static}", linking),
        ];
        let fill =
            |text: &str| values.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value));
        let [url, checksum] = [file, checksum].map(|name| fill(&format!("{folder}/{name}")));
        Upstream { url, checksum, member: member.map(fill) }
    }
}
