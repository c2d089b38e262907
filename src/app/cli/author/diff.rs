//! `diff`: a render that is worked out and shown, and not written.

use std::io::Write;

use super::render::{SpecArguments, State};
use super::steps::{print_report, traced};
use crate::app::cli::terminal::stdout;
use crate::app::cli::{Format, Verdict};
use crate::app::report::pull_request::Comment;
use crate::app::report::text;
use crate::app::workspace::{Basis, EarlierRender, KeyWork, Project, Proposal};
use crate::base::prose::count;
use crate::cluster::lock::Liveness;

/// Show what would change since the last render, and the steps to roll it out. Writes nothing
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustergen diff\n  clustergen diff prod.toml --running --format json\n  clustergen diff --from origin/main --format markdown"
)]
pub struct Diff {
    #[command(flatten)]
    source: SpecArguments<DiffFormat>,
    #[command(flatten)]
    state: State,
    /// Compare with the render in this git commit. Needs no secrets
    #[arg(long, value_name = "REV")]
    from: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DiffFormat {
    Text,
    Json,
    /// For a comment on a pull request
    Markdown,
}

impl Diff {
    pub fn run(self) -> anyhow::Result<Verdict> {
        let project = self.source.open_with(|_| Vec::new())?;
        let _reservation = project.reserve(super::say_waiting)?;
        let liveness = self.state.liveness(&project)?;
        let proposal = match &self.from {
            Some(revision) => self.since(&project, revision, &liveness)?,
            None => {
                let basis = self.source.basis(&project, self.source.has_keys(&project)?)?;
                self.source.propose_on(&project, basis, liveness, KeyWork::None)?
            }
        };
        let report = &proposal.report;
        match self.source.format {
            DiffFormat::Json => print_report(&project, &proposal, Format::Json)?,
            DiffFormat::Markdown => {
                let traced = traced(&project, &proposal);
                let findings = &text::findings(&traced.findings, &traced.files);
                let comment =
                    Comment { cluster: &project.cluster.name, since: self.from.as_deref(), report, findings };
                stdout().write_all(comment.text(|change| proposal.diff(change)).as_bytes())?;
            }
            DiffFormat::Text => {
                // Before the first render, the keys are throwaways and every line would be new.
                if report.is_all_new() {
                    let (files, out) = (count(report.changes.len(), "file"), project.out.display());
                    match &self.from {
                        Some(revision) => {
                            writeln!(stdout(), "{revision} has no render, so all {files} in {out} are new.")?
                        }
                        None => writeln!(stdout(), "Would write {files} to {out}.")?,
                    }
                } else if report.changes.is_empty() {
                    writeln!(stdout(), "No file changes.")?;
                } else {
                    report
                        .changes
                        .iter()
                        .try_for_each(|change| stdout().write_all(proposal.diff(change).as_bytes()))?;
                }
                print_report(&project, &proposal, Format::Text)?;
            }
        }
        Ok(if proposal.has_errors() { Verdict::Faulty } else { Verdict::Fine })
    }

    /// Opens the key store only for an edit of the spec that is not rendered yet, and needs it.
    fn since<'a>(
        &self,
        project: &'a Project,
        revision: &str,
        stated: &Liveness,
    ) -> anyhow::Result<Proposal<'a>> {
        let earlier = EarlierRender::at_revision(project, revision)?;
        // What the user says is about the way from the commit. A render since then has taken it in already.
        let pending = if project.is_rendered_since(&earlier)? { Liveness::Unstated } else { stated.clone() };
        let propose = |basis: Basis| {
            self.source.propose_on(
                project,
                basis.since(earlier.clone(), stated.clone()),
                pending.clone(),
                KeyWork::None,
            )
        };
        match Basis::without_keys(project).and_then(propose) {
            Err(error) if self.source.has_keys(project)? => {
                self.source.basis(project, true).and_then(propose).or(Err(error))
            }
            result => result,
        }
    }
}
