//! Commands that read anybody's files and write nothing.

mod lint;

use super::Verdict;

#[derive(clap::Subcommand)]
pub enum Command {
    Lint(lint::Arguments),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<Verdict> {
        match self {
            Self::Lint(arguments) => lint::run(&arguments),
        }
    }
}
