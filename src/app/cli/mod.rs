//! Arguments, clock and terminal.

mod author;
mod inspect;
mod meters;
mod operate;
mod terminal;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::base::Refusal;
use crate::base::secrets::mask_prose;
use crate::base::text::printable_lines;

/// What a shell reports for a program that SIGPIPE ended.
const BROKEN_PIPE: u8 = 141;

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "Example:\n  clustergen init --control-plane cp1=192.0.2.11\n  clustergen render\n  clustergen apply\n  clustergen lint"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Author(author::Command),
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Inspect(inspect::Command),
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// How a command that ran to its end turned out. One that could not run returns an error: exit 2.
enum Verdict {
    /// Exit 0.
    Fine,
    /// Exit 1: errors found, or out of date.
    Faulty,
}

/// Whoever read the output has seen enough, as with `| head`.
fn reader_has_left(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// X.509 has no dates past the year 9999, and neither has the time library, which would panic.
fn check_clock() -> anyhow::Result<()> {
    let last_day = std::time::SystemTime::from(time::Date::MAX.midnight().assume_utc());
    anyhow::ensure!(
        std::time::SystemTime::now() < last_day,
        Refusal::new("this machine's clock is at or past the end of the year 9999", "set the clock")
    );
    Ok(())
}

fn in_full(error: &anyhow::Error) -> String {
    let inner = || error.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref();
    match error.downcast_ref().or_else(inner) {
        Some(Refusal { help, .. }) => format!("{error:#}\nhelp: {help}"),
        None => format!("{error:#}"),
    }
}

fn show_error(error: &anyhow::Error) {
    let message = printable_lines(mask_prose(&in_full(error)).trim_end());
    let _ = writeln!(terminal::stderr(), "error: {message}");
}

pub fn main() -> ExitCode {
    let command = match Arguments::try_parse() {
        Ok(arguments) => arguments.command,
        // It quotes an argument, which may be a file name that the shell filled in, or a key that it split.
        Err(error) if error.use_stderr() => {
            let (plain, styled) = (error.render().to_string(), error.render().ansi().to_string());
            let masked = mask_prose(&plain);
            let _ = write!(terminal::stderr(), "{}", if masked == plain { styled } else { masked });
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    meters::show_on_a_terminal();
    let result = check_clock().and_then(|()| match command {
        Command::Author(command) => command.run(),
        Command::Operate(command) => command.run(),
        Command::Inspect(command) => command.run(),
    });
    match result {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Faulty) => ExitCode::from(1),
        Err(error) if reader_has_left(&error) => ExitCode::from(BROKEN_PIPE),
        Err(error) => {
            show_error(&error);
            ExitCode::from(2)
        }
    }
}
