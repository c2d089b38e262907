//! Commands that work from a spec.

use super::Verdict;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<Verdict> {
        match self {}
    }
}
