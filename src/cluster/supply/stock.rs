//! What a folder or a mirror offers. Both have one layout: `VERSION/[ARCHITECTURE/]PROGRAM` and `images/*.tar`.

use std::collections::BTreeMap;

use crate::cluster::render::services::Binary;

/// At the top of a source, as `sha256sum` writes it. A mirror must have one.
pub const INDEX: &str = "SHA256SUMS";
pub const IMAGES: &str = "images";
/// Kubernetes' name for each, `uname -m`'s, and its number in the header of an executable.
pub const ARCHITECTURES: [(&str, &str, u8); 2] = [("amd64", "x86_64", 0x3e), ("arm64", "aarch64", 0xb7)];

/// From what `uname -m` prints.
pub fn architecture(machine: &str) -> Option<&'static str> {
    ARCHITECTURES.iter().find(|(_, own, _)| *own == machine).map(|(name, ..)| *name)
}

/// By path in the source: a digest that changes with the file, in hex.
#[derive(Clone, Debug, Default)]
pub struct Stock(pub BTreeMap<String, String>);

impl Stock {
    pub fn from_index(text: &str) -> Self {
        let entry = |line: &str| {
            let (sum, path) = line.trim_start_matches('\u{feff}').trim().split_once(' ')?;
            let path = path.trim_start_matches([' ', '*']).trim_start_matches("./");
            let is_sum = sum.len() == 64 && sum.bytes().all(|byte| byte.is_ascii_hexdigit());
            is_sum.then(|| (path.to_owned(), sum.to_ascii_lowercase()))
        };
        Self(text.lines().filter_map(entry).collect())
    }

    pub fn path_of(&self, binary: &Binary, arch: &str) -> Option<String> {
        let own = format!("{}/{arch}/{}", binary.version, binary.name);
        [own, binary.path()].into_iter().find(|path| self.0.contains_key(path))
    }

    /// Each archive's path and digest.
    pub fn images(&self, arch: &str) -> impl Iterator<Item = (&str, &str)> {
        let folders = [IMAGES.to_owned(), format!("{IMAGES}/{arch}")];
        let is_image = move |path: &str| {
            path.rsplit_once('/').is_some_and(|(folder, name)| {
                folders.iter().any(|one| one == folder) && name.ends_with(".tar")
            })
        };
        self.0.iter().map(|(path, digest)| (&**path, &**digest)).filter(move |(path, _)| is_image(path))
    }
}
