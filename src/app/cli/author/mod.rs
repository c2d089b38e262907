//! Commands that work from a spec.

mod certs;
mod check;
mod collect;
mod diff;
mod downloads;
mod export;
mod export_pool;
mod import;
mod init;
mod recover;
mod render;
mod steps;

use std::io::Write;

pub(super) use render::SpecArguments;

use super::Verdict;

#[derive(clap::Subcommand)]
pub enum Command {
    Init(init::Arguments),
    Collect(collect::Arguments),
    Import(import::Arguments),
    Render(render::Render),
    Diff(diff::Diff),
    /// List, renew and rotate certificates and keys
    #[command(
        subcommand,
        after_help = "Example:\n  clustergen certs list rendered/prod --expires-within 30d"
    )]
    Certs(certs::Command),
    Export(export::Arguments),
    Downloads(downloads::Arguments),
    /// Print the spec's JSON Schema, for editors
    #[command(after_help = "Example:\n  clustergen schema > spec.schema.json")]
    Schema,
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<Verdict> {
        match self {
            Self::Init(arguments) => arguments.run(),
            Self::Collect(arguments) => arguments.run(),
            Self::Import(arguments) => arguments.run(),
            Self::Render(arguments) => arguments.run(),
            Self::Diff(arguments) => arguments.run(),
            Self::Certs(command) => command.run(),
            Self::Export(arguments) => arguments.run(),
            Self::Downloads(arguments) => arguments.run(),
            Self::Schema => {
                anstream::stdout().write_all(crate::cluster::spec::json_schema().as_bytes())?;
                Ok(Verdict::Fine)
            }
        }
    }
}

pub(super) fn say_waiting() {
    drop(writeln!(anstream::stderr(), "Waiting for another clustergen in this folder to finish."));
}
