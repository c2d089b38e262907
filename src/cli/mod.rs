//! Arguments, clock and terminal.

mod author;
mod inspect;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Author(author::Command),
    #[command(flatten)]
    Inspect(inspect::Command),
}

/// How a command that ran to its end turned out. One that could not run returns an error: exit 2.
enum Verdict {
    /// Exit 0.
    Fine,
    /// Exit 1: errors found, or out of date.
    Faulty,
}

pub fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Author(command) => command.run(),
        Command::Inspect(command) => command.run(),
    };
    match result {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Faulty) => ExitCode::from(1),
        Err(error) => {
            anstream::eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
