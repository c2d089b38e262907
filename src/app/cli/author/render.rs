//! `render` and `diff`, and what `certs renew` and `certs rotate` share with them.

use std::io::Write;
use std::path::PathBuf;

use anyhow::bail;
use time::OffsetDateTime;

use crate::app::cli::terminal::{stderr, stdout};
use crate::app::cli::{Format, Verdict};
use crate::app::report::{json, text};
use crate::app::workspace::{
    ChangesAndSteps, KeyWork, LockAndStore, Opened, Project, Proposal, RenderRequest, Staleness,
};
use crate::base::prose::count;
use crate::base::text::printable;
use crate::base::x509::Pems;
use crate::base::{Finding, refuse};
use crate::cluster::lock::Liveness;
use crate::cluster::origin::{self, Traced};
use crate::cluster::pki::clock;
use crate::cluster::plan::{self, Kind};
use crate::cluster::render::Collision;

/// Write every file and certificate of a cluster, and print the steps to roll them out
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustergen render spec.toml\n  clustergen render --check\n  clustergen render --running --wiped etcd2"
)]
pub struct Render {
    #[command(flatten)]
    writing: WriteArguments,
    #[command(flatten)]
    state: State,
    /// Write nothing, and exit 1 if the public files are not what the spec requires. Needs no secrets
    #[arg(long, conflicts_with_all = ["force", "running", "not_started", "swapped"])]
    check: bool,
}

/// Show what would change since the last render, and the steps to roll it out. Writes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clustergen diff\n  clustergen diff prod.toml --running --format json")]
pub struct Diff {
    #[command(flatten)]
    source: SpecArguments,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Args)]
pub struct SpecArguments {
    /// The cluster's spec
    #[arg(default_value = "spec.toml")]
    spec: PathBuf,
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
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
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
struct State {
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
            return check(&source.open_with(|_| Vec::new())?, source.format);
        }
        let project = source.open()?;
        self.writing.render(&project, self.state.liveness(&project)?, KeyWork::None)
    }
}

impl Diff {
    pub fn run(self) -> anyhow::Result<Verdict> {
        let project = self.source.open()?;
        let _reservation = project.reserve(super::say_waiting)?;
        let proposal = self.source.propose(&project, self.state.liveness(&project)?, KeyWork::None)?;
        let report = &proposal.report;
        if self.source.format == Format::Text {
            // Before the first render, the keys are throwaways and every line would be new.
            if report.changes.iter().all(|change| change.change == Kind::Added) && report.first_start {
                writeln!(
                    stdout(),
                    "Would write {} to {}.",
                    count(report.changes.len(), "file"),
                    project.out.display()
                )?;
            } else if report.changes.is_empty() {
                writeln!(stdout(), "No file changes.")?;
            } else {
                report
                    .changes
                    .iter()
                    .try_for_each(|change| stdout().write_all(proposal.diff(change).as_bytes()))?;
            }
        }
        self.source.print(&project, &proposal)?;
        Ok(if proposal.has_errors() { Verdict::Faulty } else { Verdict::Fine })
    }
}

impl State {
    fn liveness(&self, project: &Project) -> anyhow::Result<Liveness> {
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

    pub fn open(&self) -> anyhow::Result<Project> {
        self.open_with(Project::missing_sources)
    }

    /// Opens the spec, unless it or `further_errors` has an error.
    pub fn open_with(&self, further_errors: fn(&Project) -> Vec<Finding>) -> anyhow::Result<Project> {
        let Opened { project, mut findings, files } = Project::open(&self.spec, self.out.as_deref())?;
        let errors = project.as_ref().map(further_errors).unwrap_or_default();
        let project = project.filter(|_| errors.is_empty());
        findings.extend(errors);
        write!(stderr(), "{}", text::findings(&findings, &files))?;
        project.ok_or_else(|| {
            anyhow::anyhow!("{} is not a valid spec; nothing was written", self.spec.display())
        })
    }

    pub fn propose<'a>(
        &self,
        project: &'a Project,
        liveness: Liveness,
        keys: KeyWork,
    ) -> anyhow::Result<Proposal<'a>> {
        let stored = LockAndStore::open(project, self.identity.as_deref(), self.accept_store)?;
        if !matches!(keys, KeyWork::None) && stored.store.is_none() {
            return refuse("this cluster has no keys yet", "run `clustergen render` first");
        }
        let now = OffsetDateTime::now_utc();
        // A renewal replaces the very certificates that show the clock to be behind.
        if let (KeyWork::Renew(_), Some(store)) = (&keys, &stored.store)
            && let Some(warning) = clock::warning(store, now, &Pems::default())
        {
            writeln!(stderr(), "warning: {warning}")?;
        }
        let proposal = Proposal::new(project, stored, &RenderRequest { liveness, keys, now })
            .inspect_err(|error| show_collision(project, error))?;
        let Traced { findings, files } = traced(project, &proposal);
        write!(stderr(), "{}", text::findings(&findings, &files))?;
        Ok(proposal)
    }

    fn print(&self, project: &Project, proposal: &Proposal<'_>) -> anyhow::Result<()> {
        let report = &proposal.report;
        if self.format == Format::Json {
            return print_json(report, &traced(project, proposal));
        }
        if report.first_start {
            writeln!(stdout(), "To start the cluster, follow {}.", project.out.join("README.md").display())?;
        } else if !report.steps.is_empty() {
            let out = project.out.display();
            writeln!(
                stdout(),
                "\nSteps. Copy from {out}/hosts/NAME; run commands as root on the named hosts, and the others in {out}.\n"
            )?;
            writeln!(stdout(), "{}", plan::text(&report.steps))?;
        }
        report.notes.iter().try_for_each(|note| writeln!(stdout(), "{}", printable(note)))?;
        Ok(())
    }
}

impl WriteArguments {
    pub fn render(&self, project: &Project, liveness: Liveness, keys: KeyWork) -> anyhow::Result<Verdict> {
        let _reservation = project.reserve(super::say_waiting)?;
        let mut proposal = self.source.propose(project, liveness, keys)?;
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
            self.source.print(project, &proposal)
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

fn traced(project: &Project, proposal: &Proposal<'_>) -> Traced {
    origin::trace(&proposal.findings, &proposal.files, &project.cluster, &project.out.to_string_lossy())
}

fn print_json(report: &ChangesAndSteps, traced: &Traced) -> anyhow::Result<()> {
    #[derive(serde::Serialize)]
    struct WithFindings<'a> {
        #[serde(flatten)]
        report: &'a ChangesAndSteps,
        findings: Vec<json::Finding<'a>>,
    }
    let findings = json::findings(&traced.findings, &traced.files);
    Ok(write!(stdout(), "{}", json::text(&WithFindings { report, findings })?)?)
}

fn show_collision(project: &Project, error: &anyhow::Error) {
    if let Some(collision) = error.downcast_ref::<Collision>() {
        let Traced { findings, files } = origin::of_collision(&project.cluster, &collision.path);
        drop(write!(stderr(), "{}", text::findings(&findings, &files)));
    }
}

fn check(project: &Project, format: Format) -> anyhow::Result<Verdict> {
    let stale = match project.staleness(&Pems::default())? {
        Staleness::NotRendered => vec![format!("{} (not rendered yet)", project.out.display())],
        Staleness::Differences(paths) => paths,
    };
    if format == Format::Json {
        writeln!(stdout(), "{:#}", serde_json::json!({ "version": 1, "out_of_date": stale }))?;
    } else if stale.is_empty() {
        writeln!(stdout(), "{} is up to date.", project.out.display())?;
    } else {
        stale.iter().try_for_each(|path| writeln!(stdout(), "out of date: {}", printable(path)))?;
        writeln!(stdout(), "Run `clustergen render`, and commit the result.")?;
    }
    Ok(if stale.is_empty() { Verdict::Fine } else { Verdict::Faulty })
}
