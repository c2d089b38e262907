//! `render`, and what `diff`, `certs renew` and `certs rotate` share with it.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::bail;
use time::OffsetDateTime;

use super::steps::{print_json, print_report, show_collision, traced};
use crate::app::cli::terminal::{stderr, stdout};
use crate::app::cli::{Format, Verdict};
use crate::app::report::text;
use crate::app::workspace::{
    Access, Basis, ChangesAndSteps, KeyWork, LockAndStore, Opened, Project, Proposal, RenderRequest,
};
use crate::base::prose::count;
use crate::base::x509::Pems;
use crate::base::{Finding, refuse};
use crate::cluster::lock::Liveness;
use crate::cluster::origin::Traced;
use crate::cluster::pki::clock;

pub const USUAL_SPEC: &str = "spec.toml";

/// Write every file and certificate of a cluster, and print the steps to roll them out
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustergen render spec.toml\n  clustergen render --check\n  clustergen render --no-keys\n  clustergen render --running --wiped etcd2"
)]
pub struct Render {
    #[command(flatten)]
    writing: WriteArguments,
    #[command(flatten)]
    state: State,
    /// Write nothing, and exit 1 if the public files are not what the spec requires. Needs no secrets
    #[arg(long, conflicts_with_all = ["force", "running", "not_started", "swapped"])]
    check: bool,
    /// With --check: more specs, or folders that hold some
    #[arg(value_name = "MORE", requires = "check")]
    more: Vec<PathBuf>,
    /// With --check: every spec below the folder, even if it has a spec.toml
    #[arg(long, requires = "check")]
    all: bool,
    /// Do without the key store, for a change that needs no new key or certificate
    #[arg(long, conflicts_with_all = ["check", "accept_store"])]
    no_keys: bool,
    /// Git has stopped in a merge or rebase, and the spec is settled: merge the lock, the key store and the files
    #[arg(long, conflicts_with = "check")]
    merge: bool,
}

#[derive(clap::Args)]
pub struct SpecArguments<F: clap::ValueEnum + Send + Sync + 'static = Format> {
    /// The cluster's spec [default: spec.toml]
    spec: Option<PathBuf>,
    /// The output folder [default: rendered/NAME beside the spec]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The age identity that opens an encrypted key store
    #[arg(long, value_name = "FILE", env = "CLUSTERGEN_IDENTITY", hide_env_values = true)]
    pub identity: Option<String>,
    /// The key store is right, although it is not the one that the lock records: go on with it
    #[arg(long)]
    accept_store: bool,
    /// How to print the changes and steps
    #[arg(long, value_enum, default_value = "text")]
    pub format: F,
}

#[derive(clap::Args)]
pub struct WriteArguments {
    #[command(flatten)]
    pub source: SpecArguments,
    /// Overwrite rendered files that were edited by hand
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct State {
    /// The cluster is up: change etcd's members one at a time
    #[arg(long)]
    running: bool,
    /// The cluster has never been started: allow any change
    #[arg(long, conflicts_with = "running")]
    not_started: bool,
    /// This host lost its disk and keeps its name: set it up afresh
    #[arg(long, value_name = "HOST", requires = "running")]
    wiped: Vec<String>,
    /// The steps after `import` are done: every host runs the rendered files
    #[arg(long, conflicts_with_all = ["running", "not_started"])]
    swapped: bool,
}

impl Render {
    pub fn run(self) -> anyhow::Result<Verdict> {
        let source = &self.writing.source;
        if self.check {
            let named: Vec<PathBuf> = source.spec.iter().cloned().chain(self.more).collect();
            let specs = super::check::specs(&named, self.all && source.out.is_none())?;
            return super::check::check(&specs, source.out.as_deref(), source.format);
        }
        let project =
            if self.no_keys || self.merge { source.open_with(|_| Vec::new())? } else { source.open()? };
        let liveness = self.state.liveness(&project)?;
        let _reservation = project.reserve(super::say_waiting)?;
        let basis = if self.merge {
            self.merging(&project, &liveness)?
        } else {
            source.basis(&project, !self.no_keys)?
        };
        self.writing.write(&project, source.propose_on(&project, basis, liveness, KeyWork::None)?)
    }

    fn merging(&self, project: &Project, liveness: &Liveness) -> anyhow::Result<Basis> {
        let source = &self.writing.source;
        let access = Access { identity: source.identity.as_deref(), accept_store: source.accept_store };
        let Some(basis) = Basis::merging(project, (!self.no_keys).then_some(access), liveness)? else {
            project.check_settled()?;
            return source.basis(project, !self.no_keys && source.has_keys(project)?);
        };
        if !basis.is_keyless() {
            source.check_sources(project)?;
        }
        Ok(basis)
    }
}

impl State {
    pub fn liveness(&self, project: &Project) -> anyhow::Result<Liveness> {
        let wiped = self.wiped.iter().map(|name| host_name(project, name)).collect::<Result<_, _>>()?;
        Ok(match (self.running, self.not_started) {
            (true, _) => Liveness::Running { wiped },
            (_, true) => Liveness::NotStarted,
            _ if self.swapped => Liveness::Swapped,
            _ => Liveness::Unstated,
        })
    }
}

pub fn host_name(project: &Project, typed: &str) -> anyhow::Result<String> {
    match project.cluster.host(&typed.to_lowercase()) {
        Some(host) => Ok(host.name.clone()),
        None => bail!("{} has no host {typed:?}", project.spec_name),
    }
}

impl SpecArguments {
    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }
}

/// Opens a spec, unless it or `further_errors` has an error.
pub fn open_spec(
    spec: &Path,
    out: Option<&Path>,
    further_errors: fn(&Project) -> Vec<Finding>,
) -> anyhow::Result<Project> {
    let Opened { project, mut findings, files } = Project::open(spec, out)?;
    let errors = project.as_ref().map(further_errors).unwrap_or_default();
    let project = project.filter(|_| errors.is_empty());
    findings.extend(errors);
    write!(stderr(), "{}", text::findings(&findings, &files))?;
    project.ok_or_else(|| anyhow::anyhow!("{} is not a valid spec; nothing was written", spec.display()))
}

impl<F: clap::ValueEnum + Send + Sync> SpecArguments<F> {
    pub fn open(&self) -> anyhow::Result<Project> {
        self.open_with(Project::missing_sources)
    }

    pub fn open_with(&self, further_errors: fn(&Project) -> Vec<Finding>) -> anyhow::Result<Project> {
        open_spec(self.spec.as_deref().unwrap_or(USUAL_SPEC.as_ref()), self.out.as_deref(), further_errors)
    }

    /// For a spec that was opened before it was known that keys, and so its private files, are needed.
    fn check_sources(&self, project: &Project) -> anyhow::Result<()> {
        if project.missing_sources().is_empty() { Ok(()) } else { self.open().map(drop) }
    }

    pub fn has_keys(&self, project: &Project) -> anyhow::Result<bool> {
        Ok(self.accept_store || LockAndStore::is_at_hand(project, self.identity.as_deref())?)
    }

    pub fn basis(&self, project: &Project, with_keys: bool) -> anyhow::Result<Basis> {
        if !with_keys {
            return Basis::without_keys(project);
        }
        self.check_sources(project)?;
        Basis::with_keys(project, LockAndStore::open(project, self.identity.as_deref(), self.accept_store)?)
    }

    pub fn propose<'a>(
        &self,
        project: &'a Project,
        liveness: Liveness,
        keys: KeyWork,
    ) -> anyhow::Result<Proposal<'a>> {
        self.propose_on(project, self.basis(project, true)?, liveness, keys)
    }

    pub fn propose_on<'a>(
        &self,
        project: &'a Project,
        basis: Basis,
        liveness: Liveness,
        keys: KeyWork,
    ) -> anyhow::Result<Proposal<'a>> {
        if !matches!(keys, KeyWork::None) && basis.store().is_none() {
            return refuse("this cluster has no keys yet", "run `clustergen render` first");
        }
        let now = OffsetDateTime::now_utc();
        // A renewal replaces the very certificates that show the clock to be behind.
        if let (KeyWork::Renew(_), Some(store)) = (&keys, basis.store())
            && let Some(warning) = clock::warning(store, now, &Pems::default())
        {
            writeln!(stderr(), "warning: {warning}")?;
        }
        let proposal = Proposal::new(project, basis, &RenderRequest { liveness, keys, now })
            .inspect_err(|error| show_collision(project, error))?;
        let Traced { findings, files } = traced(project, &proposal);
        write!(stderr(), "{}", text::findings(&findings, &files))?;
        Ok(proposal)
    }
}

impl WriteArguments {
    pub fn render(&self, project: &Project, liveness: Liveness, keys: KeyWork) -> anyhow::Result<Verdict> {
        let _reservation = project.reserve(super::say_waiting)?;
        self.write(project, self.source.propose(project, liveness, keys)?)
    }

    fn write(&self, project: &Project, mut proposal: Proposal<'_>) -> anyhow::Result<Verdict> {
        if proposal.has_errors() {
            writeln!(stderr(), "error: the cluster would not work with these settings; nothing was written")?;
            if self.source.format == Format::Json {
                let nothing =
                    ChangesAndSteps { version: proposal.report.version, ..ChangesAndSteps::default() };
                print_json(&nothing, &traced(project, &proposal))?;
            }
            return Ok(Verdict::Faulty);
        }
        let out = project.out.display();
        let summary = match proposal.write(self.force)? {
            (0, 0) => format!("{out} is up to date."),
            (written, 0) => format!("Wrote {} to {out}.", count(written, "file")),
            (written, removed) => {
                format!("Wrote {} to {out}, and removed {removed}.", count(written, "file"))
            }
        };
        let print = || {
            if self.source.format == Format::Text {
                writeln!(stdout(), "{summary}")?;
            }
            print_report(project, &proposal, self.source.format)
        };
        let printed = print();
        if printed.as_ref().err().is_none_or(crate::app::cli::reader_has_left) {
            proposal.finish()?;
        }
        // The program ends here, which frees a large cluster faster than dropping it.
        std::mem::forget(proposal);
        printed.map(|()| Verdict::Fine)
    }
}
