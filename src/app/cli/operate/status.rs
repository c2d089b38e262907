//! `status`: each host against the last render.

use std::io::Write;

use crate::app::cli::Verdict;
use crate::app::cli::author::SpecArguments;
use crate::app::cli::terminal::stdout;
use crate::app::remote;
use crate::app::report::json;
use crate::app::report::status::Status;

/// Show each host's drift, versions, health and expiry, over ssh. Writes nothing, and exits 1 if any differs
#[derive(clap::Args)]
#[command(mut_arg("format", |argument| argument.help("How to print it")))]
#[command(after_help = "Examples:\n  clustergen status\n  clustergen status prod.toml --format json")]
pub struct Arguments {
    #[command(flatten)]
    source: SpecArguments,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<Verdict> {
        super::with_last_render(&self.source, |wanted, mut fleet| {
            let status = Status::of(wanted, &remote::look(&mut fleet, wanted));
            write!(stdout(), "{}", if self.source.is_json() { json::text(&status)? } else { status.text() })?;
            Ok(if status.is_clean { Verdict::Fine } else { Verdict::Faulty })
        })
    }
}
