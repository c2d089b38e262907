//! A folder with a spec, in which the `clustergen` command runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub struct Site(TempDir);

impl Site {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Write the spec in a new folder, and render it.
    pub fn render(spec: &str) -> Self {
        let site = Self::empty();
        fs::write(site.path().join("spec.toml"), spec).unwrap();
        let output = site.clustergen(&["render"]);
        assert!(output.status.success(), "render failed: {}", String::from_utf8_lossy(&output.stderr));
        site
    }

    pub fn clustergen(&self, arguments: &[&str]) -> Output {
        Command::new(env!("CARGO_BIN_EXE_clustergen"))
            .args(arguments)
            .current_dir(self.path())
            .output()
            .unwrap()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The spec as it is on disk now.
    pub fn spec(&self) -> Value {
        toml::from_str(&fs::read_to_string(self.path().join("spec.toml")).unwrap()).unwrap()
    }

    pub fn rendered(&self) -> PathBuf {
        self.path().join("rendered").join(self.spec()["cluster"]["name"].as_str().unwrap())
    }

    /// The folder that mirrors a host's root.
    pub fn host(&self, name: &str) -> PathBuf {
        self.rendered().join("hosts").join(name)
    }
}
