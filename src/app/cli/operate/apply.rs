//! `apply`: brings the hosts to the last render.

use super::carrying_out::Manner;
use crate::app::cli::Verdict;
use crate::app::cli::author::SpecArguments;
use crate::cluster::live::Plan;

/// Bring the hosts to the last render, from wherever they are, over ssh. Shows the plan, and asks
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustergen apply --dry-run\n  clustergen apply\n  clustergen apply prod.toml --yes --batch 5\n\n\
Exits 1 if a step fails or a worker is unreachable. Run it again to finish."
)]
pub struct Arguments {
    #[command(flatten)]
    source: SpecArguments,
    #[command(flatten)]
    manner: Manner,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<Verdict> {
        super::with_last_render(&self.source, |wanted, fleet| {
            let mut run = self.manner.begin(wanted, fleet, self.source.is_json())?;
            let found = run.look();
            let plan = Plan::to_apply(wanted, &found, self.manner.options())?;
            run.carry_out(found, plan, |_| Ok(()))
        })
    }
}
