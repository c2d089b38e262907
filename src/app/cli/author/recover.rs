//! `certs recover`: a lost key store, from the hosts' files.

use std::io::Write;
use std::path::PathBuf;

use super::render::SpecArguments;
use crate::app::cli::Verdict;
use crate::app::cli::terminal::stdout;
use crate::base::prose::count;
use crate::base::text::printable;

/// Rebuild a lost key store from the hosts' files, as far as they hold the keys. Opens no connection
#[derive(clap::Args)]
#[command(mut_arg("format", |argument| argument.hide(true)))]
#[command(mut_arg("accept_store", |argument| argument.hide(true)))]
#[command(
    after_help = "Examples:\n  clustergen certs recover ../collected\n  clustergen certs recover rendered/prod/hosts prod.toml"
)]
pub struct Recover {
    /// A folder with one folder for each host, as `clustergen collect --with-keys` writes them
    #[arg(value_name = "DIR")]
    hosts: PathBuf,
    #[command(flatten)]
    source: SpecArguments,
}

impl Recover {
    pub fn run(self) -> anyhow::Result<Verdict> {
        let project = self.source.open_with(|_| Vec::new())?;
        project.check_swapped("rebuilding the key store")?;
        let _reservation = project.reserve(super::say_waiting)?;
        let rebuilt = project.rebuild_store(&self.hosts, self.source.identity.as_deref())?;
        let (store, certificates) = (project.secrets_path(), count(rebuilt.certificates, "certificate"));
        writeln!(stdout(), "Rebuilt {}, with the keys of {certificates}.", store.display())?;
        if !rebuilt.losses.is_empty() {
            writeln!(stdout(), "\nMissing:")?;
        }
        rebuilt.losses.iter().try_for_each(|loss| writeln!(stdout(), "- {}", printable(loss)))?;
        writeln!(
            stdout(),
            "\nRun `{}`, commit the result, and back up the key store.",
            project.render_command()
        )?;
        rebuilt.notes.iter().try_for_each(|note| writeln!(stdout(), "{}", printable(note)))?;
        Ok(Verdict::Fine)
    }
}
