//! The text in `templates/`, compiled in.

use std::sync::LazyLock;

use tera::{Context, Tera};

pub use crate::base::files::NOTICE;

macro_rules! templates {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates/", $name, ".tera")))),+]
    };
}

static TERA: LazyLock<Tera> = LazyLock::new(|| {
    let mut tera = Tera::new();
    tera.add_raw_templates(templates!(
        "backup",
        "backup-timer",
        "containerd-unit",
        "corefile",
        "gitignore",
        "haproxy",
        "keepalived",
        "keepalived-unit",
        "kubeadm-kubelet",
        "once",
        "pod-routes",
        "pod-routes-unit",
        "prepare-host",
        "readme",
        "spec",
        "unit"
    ))
    .expect("the templates are compiled in, and tested");
    tera
});

/// Values are inserted as they are: quote them for the file's syntax first.
pub fn render(name: &str, values: &serde_json::Value) -> String {
    (Context::from_serialize(values).and_then(|context| TERA.render(name, &context)))
        .expect("the templates are compiled in, and tested")
}
