//! Commands that reach the hosts.

mod apply;
mod carrying_out;
mod restore;
mod status;

use super::Verdict;
use super::author::{SpecArguments, say_waiting};
use crate::app::remote::{Fleet, Folder};
use crate::app::workspace::KeyWork;
use crate::cluster::live::Wanted;
use crate::cluster::lock::Liveness;

#[derive(clap::Subcommand)]
pub enum Command {
    Apply(apply::Arguments),
    Status(status::Arguments),
    Restore(restore::Arguments),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<Verdict> {
        match self {
            Self::Apply(arguments) => arguments.run(),
            Self::Status(arguments) => arguments.run(),
            Self::Restore(arguments) => arguments.run(),
        }
    }
}

/// Reads the last render into memory, so that the folder is free for the next while the hosts are worked on.
fn with_last_render(
    source: &SpecArguments,
    work: impl FnOnce(Wanted<'_>, Fleet) -> anyhow::Result<Verdict>,
) -> anyhow::Result<Verdict> {
    let project = source.open()?;
    let reservation = project.reserve(say_waiting)?;
    let proposal = source.propose(&project, Liveness::Unstated, KeyWork::None)?;
    let wanted = proposal.wanted()?;
    drop(reservation);
    let mut fleet = Fleet::of(wanted.cluster);
    fleet.folder = project.programs_folder().map(Folder::open);
    work(wanted, fleet)
}
