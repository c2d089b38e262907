//! `certs`: certificates and keys over time.

use anyhow::bail;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use time::{Duration, OffsetDateTime};

use super::render::{WriteArguments, host_name};
use crate::app::cli::{Verdict, inspect};
use crate::app::workspace::KeyWork;
use crate::base::duration::parse_duration;
use crate::cluster::keys::{Secret, Stage};
use crate::cluster::lock::Liveness;
use crate::cluster::pki::{Renewal, Request};

#[derive(clap::Subcommand)]
pub enum Command {
    List(inspect::certs::List),
    Renew(Renew),
    Rotate(Rotate),
    Recover(super::recover::Recover),
}

/// Issue certificates afresh from the same CAs, and render. Works after they have expired too
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustergen certs renew\n  clustergen certs renew --host cp1 --host cp2\n  clustergen certs renew --expires-within 60d"
)]
pub struct Renew {
    #[command(flatten)]
    writing: WriteArguments,
    /// Only this host's certificates
    #[arg(long, value_name = "HOST")]
    host: Vec<String>,
    /// Only this user's certificate; `admin` and `super-admin` count as users
    #[arg(long, value_name = "USER")]
    user: Vec<String>,
    /// Only those that expire within this time, like 60d
    #[arg(long, alias = "within", value_name = "DURATION", value_parser = parse_duration)]
    expires_within: Option<Duration>,
}

/// Replace a CA or a cluster-wide key. Each call advances one stage and renders; roll that out before the next
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustergen certs rotate etcd-ca\n  clustergen certs rotate ca --to switch"
)]
pub struct Rotate {
    /// What to replace
    #[arg(value_parser = one_of(Secret::ALL, Secret::name))]
    what: Secret,
    #[command(flatten)]
    writing: WriteArguments,
    /// The stage to reach: the next, the present one again, or the one before
    #[arg(long, value_name = "STAGE", value_parser = one_of(Stage::ALL, Stage::name))]
    to: Option<Stage>,
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    all: [T; N],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.map(|value| PossibleValue::new(name(value))))
        .try_map(move |typed| all.into_iter().find(|value| name(*value) == typed).ok_or("no such value"))
}

impl Command {
    pub fn run(self) -> anyhow::Result<Verdict> {
        match self {
            Self::List(list) => list.run(),
            Self::Renew(renew) => renew.run(),
            Self::Recover(recover) => recover.run(),
            Self::Rotate(Rotate { what, writing, to }) => {
                let project = writing.source.open()?;
                project.check_swapped("a rotation")?;
                writing.render(&project, Liveness::Unstated, KeyWork::Rotate(what, to))
            }
        }
    }
}

impl Renew {
    fn run(self) -> anyhow::Result<Verdict> {
        let project = self.writing.source.open()?;
        let expiring_before = self.expires_within.map(|time| OffsetDateTime::now_utc().saturating_add(time));
        let mut renewal = Renewal { expiring_before, ..Renewal::default() };
        for host in &self.host {
            renewal.holders.insert(format!("hosts/{}", host_name(&project, host)?));
        }
        for user in &self.user {
            if !project.cluster.user_names().any(|name| name == user) {
                bail!("{} has no user {user:?}", project.spec_name);
            }
            renewal.holders.insert(Request::user_id(user));
        }
        self.writing.render(&project, Liveness::Unstated, KeyWork::Renew(renewal))
    }
}
