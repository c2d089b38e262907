//! `export cloud-init --pool`: user-data for machines that the spec does not name.

use std::io::Write;
use std::path::Path;

use time::{Duration, OffsetDateTime};

use super::export::report_leftovers;
use super::render::SpecArguments;
use crate::app::cli::Verdict;
use crate::app::cli::terminal::{stderr, stdout};
use crate::app::workspace::{ExportFolder, KeyWork, Project};
use crate::base::duration::parse_duration;
use crate::base::quote::shell_word;
use crate::base::{prose, refuse};
use crate::cluster::export::{self, PoolExport, SIZE_LIMITS};
use crate::cluster::lock::Liveness;
use crate::cluster::spec::AutoscaledPool;

const DEFAULT_TTL: Duration = Duration::DAY;
const LONGEST_TTL: Duration = Duration::days(30);

#[derive(clap::Args)]
pub struct PoolArguments {
    /// One user-data for all machines of this autoscaled pool, and the Secret of a new token with which they join
    #[arg(long, value_name = "POOL", conflicts_with = "host")]
    pub pool: Option<String>,
    /// How long that token lets machines join, up to 30d [default: 24h]
    #[arg(long, value_name = "DURATION", requires = "pool", value_parser = token_lifetime)]
    ttl: Option<Duration>,
}

impl PoolArguments {
    pub fn run(&self, name: &str, source: &SpecArguments, to: Option<&Path>) -> anyhow::Result<Verdict> {
        let project = source.open()?;
        let pool = find(&project, name)?;
        project.check_swapped("joining with a token")?;
        let _reservation = project.reserve(super::say_waiting)?;
        let proposal = source.propose(&project, Liveness::Unstated, KeyWork::None)?;
        let saved = proposal.saved()?;
        proposal.protect_store()?;
        let end = OffsetDateTime::now_utc().saturating_add(self.ttl.unwrap_or(DEFAULT_TTL));
        let PoolExport { user_data, secret, expiry, withheld } = export::pool_cloud_init(saved, pool, end)?;

        let size = user_data.bytes.len().div_ceil(1024);
        let names = [".yaml", "_token.yaml"].map(|ending| format!("{}{ending}", pool.machine.name));
        let files = names.iter().cloned().zip([user_data, secret]).collect();
        let folder = to.map_or_else(|| project.export_path("cloud-init"), Path::to_owned);
        let leftovers = ExportFolder { path: &folder, cluster: &project.cluster, is_default: to.is_none() }
            .write(&files)?;
        report_leftovers(&leftovers.removed, &leftovers.kept)?;

        let shown = |path: &Path| shell_word(&path.to_string_lossy()).into_owned();
        let [user_data, secret] = names.map(|name| shown(&folder.join(name)));
        let kubectl = format!("kubectl --kubeconfig {}", shown(&project.out.join("users/admin.conf")));
        writeln!(
            stdout(),
            "Wrote 2 files to {}. Their token ends at {expiry}; export again before then.\n\n\
             1. Once the last render is rolled out, put the token in the cluster:\n     \
             {kubectl} create -f {secret}\n\
             2. Give {user_data} to the pool's machines as user-data. Each joins under its host name.\n\
             3. `kubectl logs` and `exec` fail on a new node until its serving certificate is approved, which \
             Kubernetes never does by itself. Run an approver, or check the names in each request and approve it:\n     \
             {kubectl} get csr --field-selector spec.signerName=kubernetes.io/kubelet-serving\n     \
             {kubectl} certificate approve NAME",
            folder.display()
        )?;
        writeln!(
            stderr(),
            "warning: until the token ends, whoever reads the user-data can sign in as any node; keep pods from the metadata service"
        )?;
        if !withheld.is_empty() {
            let paths = prose::list(&withheld);
            writeln!(
                stderr(),
                "warning: private files stay out of a pool's user-data, so bring {paths} in some other way"
            )?;
        }
        if let Some((cloud, limit)) = SIZE_LIMITS.iter().rfind(|(_, limit)| size > *limit) {
            writeln!(
                stderr(),
                "warning: it is {size} KiB, and {cloud} takes {limit}; cloud-init also reads it gzipped"
            )?;
        }
        Ok(Verdict::Fine)
    }
}

fn find<'a>(project: &'a Project, name: &str) -> anyhow::Result<&'a AutoscaledPool> {
    let pools = &project.cluster.autoscaled;
    if let Some(pool) = pools.iter().find(|pool| pool.name.eq_ignore_ascii_case(name)) {
        return Ok(pool);
    }
    let others = (!pools.is_empty()).then(|| prose::list(pools.iter().map(|pool| &pool.name)));
    refuse(
        format!("{} has no autoscaled pool {name:?}", project.spec_name),
        format!(
            "set `autoscaled = true` in the pool's table, and render{}",
            others.map(|others| format!("; or choose from {others}")).unwrap_or_default()
        ),
    )
}

fn token_lifetime(text: &str) -> Result<Duration, String> {
    let ttl = Some(parse_duration(text)?).filter(|ttl| ttl.is_positive() && *ttl <= LONGEST_TTL);
    ttl.ok_or_else(|| format!("a token lasts from 1s to {}d", LONGEST_TTL.whole_days()))
}
