//! `clustergen lint`

use std::io::Write;
use std::path::PathBuf;

use crate::cli::Verdict;
use crate::finding::Severity;
use crate::release::{Etcd, Kubernetes};
use crate::workspace::scan;
use crate::{lint, report};

/// Check that a cluster's files agree, without running anything
#[derive(clap::Args)]
pub struct Arguments {
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[arg(long)]
    kubernetes_version: Option<Kubernetes>,
    #[arg(long)]
    etcd_version: Option<Etcd>,
    #[arg(long)]
    upgrade_to: Option<Kubernetes>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Verdict> {
    let files = scan::read(&arguments.paths)?;
    let options = lint::Options {
        kubernetes: arguments.kubernetes_version,
        etcd: arguments.etcd_version,
        upgrade_to: arguments.upgrade_to,
        now: Some(time::OffsetDateTime::now_utc()),
    };
    let outcome = lint::check(&files, &options);
    let text = match arguments.format {
        Format::Text => report::text::findings(&outcome.findings, &files),
        Format::Json => serde_json::to_string_pretty(&report::json::report(&outcome, &files))? + "\n",
    };
    anstream::stdout().write_all(text.as_bytes())?;
    let failed = outcome.findings.iter().any(|finding| finding.severity == Severity::Error);
    Ok(if failed { Verdict::Faulty } else { Verdict::Fine })
}
