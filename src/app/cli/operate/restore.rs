//! `restore`: founds etcd again from a snapshot.

use super::carrying_out::Manner;
use crate::app::cli::Verdict;
use crate::app::cli::author::SpecArguments;
use crate::app::remote::SnapshotFile;
use crate::cluster::live::Plan;
use crate::cluster::spec::Role;

/// Found etcd again from a snapshot, on the members of the last render, then apply. Later writes are lost
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustergen restore etcd.db\n  clustergen restore cp1:/var/lib/etcd/member/snap/db"
)]
pub struct Arguments {
    /// A snapshot, or a stopped member's database: a file here, or HOST:/PATH
    snapshot: String,
    #[command(flatten)]
    source: SpecArguments,
    #[command(flatten)]
    manner: Manner,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<Verdict> {
        super::with_last_render(&self.source, |wanted, mut fleet| {
            let mut snapshot = SnapshotFile::open(&self.snapshot, &mut fleet)?;
            snapshot.check_keys(wanted.store)?;
            let mut run = self.manner.begin(wanted, fleet, self.source.is_json())?;
            let found = run.look();
            let plan = Plan::to_restore(wanted, &found, self.manner.options(), &snapshot.describe()?)?;
            let members: Vec<&str> =
                wanted.cluster.hosts_with(Role::Etcd).map(|host| host.name.as_str()).collect();
            run.carry_out(found, plan, |fleet| snapshot.send(fleet, &members))
        })
    }
}
