//! What differs between the releases of containerd, read in its source.

use super::{Kubernetes, Version};

#[derive(Clone, Copy, Debug)]
pub struct Containerd(pub Version);

impl Containerd {
    pub fn can_be_rendered(self) -> bool {
        matches!((self.0.major, self.0.minor), (1, 6..) | (2, _))
    }

    /// The `version` of the config that it reads without converting it.
    pub fn config_form(self) -> u8 {
        if self.0.major < 2 { 2 } else { 3 }
    }

    /// It looks for the matches of an import such as `conf.d/*.toml` in its working folder.
    pub fn skips_relative_wildcards(self) -> bool {
        let Version { major, minor, patch } = self.0;
        matches!((major, minor, patch), (1, ..6, _) | (1, 6, Some(..29)) | (1, 7, Some(..16)))
    }

    /// Whether it and a kubelet have a version of CRI in common.
    pub fn serves(self, kubelet: Kubernetes) -> bool {
        match (self.0.major, self.0.minor) {
            (..2, ..6) => kubelet.kubelet_speaks_cri_v1alpha2(),
            (2.., _) => kubelet.kubelet_speaks_cri_v1(),
            _ => true,
        }
    }
}
