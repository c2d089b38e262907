//! Commands that read anybody's files and write nothing.

use super::Verdict;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<Verdict> {
        match self {}
    }
}
