//! Commands that read anybody's files and, but for `lint --fix`, write nothing.

pub(super) mod certs;
mod diagnose;
mod fix;
mod graph;
mod lint;
mod manual;
mod tree;

pub(super) use tree::settings;

use std::io::Write;

use super::{Format, Verdict};

#[derive(clap::Subcommand)]
pub enum Command {
    Lint(lint::Arguments),
    Explain(manual::Explain),
    Diagnose(diagnose::Arguments),
    Graph(graph::Arguments),
    Completions(manual::Completions),
    Man(manual::Manual),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<Verdict> {
        match self {
            Self::Lint(arguments) => return lint::run(&arguments),
            Self::Diagnose(arguments) => return diagnose::run(&arguments),
            Self::Graph(arguments) => graph::run(&arguments)?,
            Self::Explain(command) => command.run()?,
            Self::Completions(command) => command.run()?,
            Self::Man(command) => command.run()?,
        }
        Ok(Verdict::Fine)
    }
}

fn print(text: &str) -> anyhow::Result<()> {
    Ok(anstream::stdout().write_all(text.as_bytes())?)
}
