//! Prints the steps and findings of a render.

use std::io::Write;

use crate::app::cli::Format;
use crate::app::cli::terminal::{stderr, stdout};
use crate::app::report::{json, text};
use crate::app::workspace::{ChangesAndSteps, Project, Proposal};
use crate::base::text::printable;
use crate::cluster::origin::{self, Traced};
use crate::cluster::plan;
use crate::cluster::render::Collision;

pub fn print_report(project: &Project, proposal: &Proposal<'_>, format: Format) -> anyhow::Result<()> {
    let report = &proposal.report;
    if format == Format::Json {
        return print_json(report, &traced(project, proposal));
    }
    if report.first_start {
        let readme = project.out.join("README.md");
        writeln!(
            stdout(),
            "To start the cluster, run `clustergen apply`. {} has what the hosts need, and the steps.",
            readme.display()
        )?;
    } else if !report.steps.is_empty() {
        let out = project.out.display();
        writeln!(
            stdout(),
            "\nSteps. `clustergen apply` does them. By hand, copy from {out}/hosts/NAME; run commands as root on the named hosts, and the others in {out}.\n"
        )?;
        writeln!(stdout(), "{}", plan::text(&report.steps))?;
    }
    report.notes.iter().try_for_each(|note| writeln!(stdout(), "{}", printable(note)))?;
    Ok(())
}

pub fn traced(project: &Project, proposal: &Proposal<'_>) -> Traced {
    origin::trace(&proposal.findings, &proposal.files, &project.cluster, &project.out.to_string_lossy())
}

pub fn print_json(report: &ChangesAndSteps, traced: &Traced) -> anyhow::Result<()> {
    #[derive(serde::Serialize)]
    struct WithFindings<'a> {
        #[serde(flatten)]
        report: &'a ChangesAndSteps,
        findings: Vec<json::Finding<'a>>,
    }
    let findings = json::findings(&traced.findings, &traced.files);
    Ok(write!(stdout(), "{}", json::text(&WithFindings { report, findings })?)?)
}

pub fn show_collision(project: &Project, error: &anyhow::Error) {
    if let Some(collision) = error.downcast_ref::<Collision>() {
        let Traced { findings, files } = origin::of_collision(&project.cluster, &collision.path);
        drop(write!(stderr(), "{}", text::findings(&findings, &files)));
    }
}
