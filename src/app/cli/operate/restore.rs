//! `restore`: founds etcd again from a snapshot.

use std::io::Write;
use std::path::Path;

use super::carrying_out::Manner;
use crate::app::cli::Verdict;
use crate::app::cli::author::SpecArguments;
use crate::app::cli::terminal::stderr;
use crate::app::remote::{self, Fleet, SnapshotFile};
use crate::base::duration::in_words;
use crate::base::refuse;
use crate::base::text::printable;
use crate::cluster::live::{Plan, Wanted};
use crate::cluster::spec::Role;

/// Found etcd again from a snapshot, on the members of the last render, then apply. Later writes are lost
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustergen restore latest\n  clustergen restore etcd.db\n  clustergen restore cp1:/var/lib/etcd/member/snap/db"
)]
pub struct Arguments {
    /// A snapshot, or a stopped member's database: a file here, HOST:/PATH, or `latest` for the newest of `[etcd.backup]`
    snapshot: String,
    #[command(flatten)]
    source: SpecArguments,
    #[command(flatten)]
    manner: Manner,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<Verdict> {
        super::with_last_render(&self.source, |wanted, mut fleet| {
            let is_latest = self.snapshot == "latest" && !Path::new(&self.snapshot).exists();
            let source = if is_latest { latest(wanted, &mut fleet)? } else { self.snapshot.clone() };
            let mut snapshot = SnapshotFile::open(&source, &mut fleet)?;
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

fn latest(wanted: Wanted<'_>, fleet: &mut Fleet) -> anyhow::Result<String> {
    let found = remote::look(fleet, wanted);
    let Some((host, snapshot)) = found.newest_snapshot() else {
        let help = "name a file, or HOST:/PATH. With `[etcd.backup]` in the spec, the members take their own";
        return refuse("no member that answers has a snapshot from its timer", help);
    };
    let source = format!("{host}:{}", snapshot.path);
    writeln!(stderr(), "The newest snapshot is {}, {} old.", printable(&source), in_words(snapshot.age))?;
    Ok(source)
}
