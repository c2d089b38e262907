//! The real programs that `tests/real/run` installed.

use std::env;
use std::path::PathBuf;

/// The programs that a host runs, by minor release.
#[derive(Clone, Debug)]
pub struct Release {
    kubernetes: String,
    etcd: String,
}

impl Release {
    /// Patch numbers are ignored: one build of each minor release is installed.
    pub fn new(kubernetes: &str, etcd: &str) -> Self {
        let minor = |version: &str| version.split('.').take(2).collect::<Vec<_>>().join(".");
        let release = Self { kubernetes: minor(kubernetes), etcd: minor(etcd) };
        for name in release.folders() {
            let path = folder().join(name);
            assert!(path.join(".installed").exists(), "tests/real/run has not installed {}", path.display());
        }
        release
    }

    pub fn newest() -> Self {
        Self::new("1.34", "3.5")
    }

    pub(super) fn folders(&self) -> [String; 3] {
        [format!("kubernetes-{}", self.kubernetes), format!("etcd-{}", self.etcd), "containerd".into()]
    }

    /// This release's kubectl, as every machine sees it.
    pub(super) fn kubectl(&self) -> String {
        format!("/lab/programs/kubernetes-{}/bin/kubectl", self.kubernetes)
    }
}

pub(super) fn folder() -> PathBuf {
    env::var_os("CLUSTERGEN_PROGRAMS").expect("run these tests with tests/real/run").into()
}
