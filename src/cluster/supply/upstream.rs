//! Where each project publishes its programs.

use super::Binary;
use crate::base::version::Version;

pub struct Upstream {
    pub url: String,
    /// A file that has the download's SHA-256.
    pub checksum: String,
    /// Where the download is an archive: the program's path in it.
    pub member: Option<String>,
}

impl Upstream {
    pub fn of(Binary { version, name, service }: &Binary, arch: &str) -> Self {
        let github =
            |project: &str, tag: &str| format!("https://github.com/{project}/releases/download/v{tag}");
        let beside =
            |url: String, ending: &str, member| Self { checksum: format!("{url}.{ending}"), url, member };
        match (*service, *name) {
            ("etcd", _) => {
                let (folder, stem) =
                    (github("etcd-io/etcd", version), format!("etcd-v{version}-linux-{arch}"));
                let (url, checksum) = (format!("{folder}/{stem}.tar.gz"), format!("{folder}/SHA256SUMS"));
                Self { url, checksum, member: Some(format!("{stem}/{name}")) }
            }
            ("containerd", _) => {
                let url = format!(
                    "{}/containerd-{version}-linux-{arch}.tar.gz",
                    github("containerd/containerd", version)
                );
                beside(url, "sha256sum", Some(format!("bin/{name}")))
            }
            (_, "crictl") => {
                // It has a release for each minor release of Kubernetes.
                let first = version.parse().map_or(version.clone(), |it: Version| format!("{}.0", it.line()));
                let url = format!(
                    "{}/crictl-v{first}-linux-{arch}.tar.gz",
                    github("kubernetes-sigs/cri-tools", &first)
                );
                beside(url, "sha256", Some("crictl".into()))
            }
            _ => beside(
                format!("https://dl.k8s.io/release/v{version}/bin/linux/{arch}/{name}"),
                "sha256",
                None,
            ),
        }
    }
}
