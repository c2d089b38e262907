//! `export`: the rendered files for a delivery tool.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;

use super::export_pool::PoolArguments;
use super::render::{SpecArguments, host_name};
use crate::app::cli::Verdict;
use crate::app::cli::terminal::{stderr, stdout};
use crate::app::workspace::{ExportFolder, KeyWork};
use crate::base::prose::{self, count};
use crate::base::quote::shell_word;
use crate::base::text::printable;
use crate::base::{Task, refuse};
use crate::cluster::export::{self, Exported, SIZE_LIMITS};
use crate::cluster::lock::Liveness;
use crate::cluster::plan;

/// Pack the rendered files for a delivery tool, with the right owners and modes
#[derive(clap::Args)]
#[command(mut_arg("format", |argument| argument.hide(true)))]
#[command(
    after_help = "Examples:\n  clustergen export tar --host cp1\n  clustergen export cloud-init\n  clustergen export cloud-init --pool burst --ttl 12h\n  clustergen export ansible --to deploy"
)]
pub struct Arguments {
    #[arg(value_enum)]
    form: Form,
    #[command(flatten)]
    source: SpecArguments,
    /// The folder to write to [default: exported/NAME/FORM beside the spec]
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// Only this host's archive or user-data
    #[arg(long, value_name = "HOST")]
    host: Vec<String>,
    #[command(flatten)]
    pool: PoolArguments,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Form {
    /// HOST.tar for each host, to unpack at /
    Tar,
    /// HOST.yaml for each host: user-data that writes its files and starts it
    CloudInit,
    /// An inventory, and a playbook that rolls the files out one host at a time
    Ansible,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<Verdict> {
        if let Some(name) = &self.pool.pool {
            if self.form != Form::CloudInit {
                return refuse(
                    "only user-data can be exported for a pool",
                    "use `export cloud-init`, or drop --pool",
                );
            }
            return self.pool.run(name, &self.source, self.to.as_deref());
        }
        if self.form == Form::Ansible && !self.host.is_empty() {
            return refuse(
                "the inventory always has every host",
                "drop --host, and pass --limit to ansible-playbook",
            );
        }
        let project = self.source.open()?;
        if self.form == Form::Ansible {
            project.check_swapped("the playbook")?;
        }
        let chosen: BTreeSet<String> =
            self.host.iter().map(|name| host_name(&project, name)).collect::<Result<_, _>>()?;
        let hosts =
            project.cluster.hosts.iter().filter(|host| chosen.is_empty() || chosen.contains(&host.name));
        let _reservation = project.reserve(super::say_waiting)?;
        let proposal = self.source.propose(&project, Liveness::Unstated, KeyWork::None)?;
        let saved = proposal.saved()?;
        proposal.protect_store()?;
        let first_start = plan::install(&project.cluster, saved.inputs.locked, saved.rendered);
        let by_host = export::steps_by_host(&first_start);

        let task = Task::new("Exporting");
        let (name, files): (_, Exported) = match self.form {
            Form::Tar => {
                let archives =
                    hosts.map(|host| Ok((format!("{}.tar", host.name), export::archive(saved, host)?)));
                ("tar", archives.collect::<anyhow::Result<_>>()?)
            }
            Form::CloudInit => {
                let files = hosts
                    .map(|host| (format!("{}.yaml", host.name), export::cloud_init(saved, host, &by_host)));
                ("cloud-init", files.collect())
            }
            Form::Ansible => {
                let rendered = project.out.canonicalize()?;
                let rendered = rendered.to_str().filter(|path| !path.contains('{'));
                let rendered = rendered.context(
                    "Ansible would read a `{` in the output folder's path as a template; move the folder",
                )?;
                ("ansible", export::ansible(saved, rendered, &first_start))
            }
        };
        let folder = self.to.clone().unwrap_or_else(|| project.export_path(name));
        let leftovers =
            ExportFolder { path: &folder, cluster: &project.cluster, is_default: self.to.is_none() }
                .write(&files)?;
        drop(task);
        writeln!(stdout(), "Wrote {} to {}.", count(files.len(), "file"), folder.display())?;
        report_leftovers(&leftovers.removed, &leftovers.kept)?;
        let fetches = matches!(self.form, Form::CloudInit) && project.programs_folder().is_none();
        if !fetches && (project.cluster.prepares_hosts || project.cluster.programs.is_some()) {
            writeln!(
                stderr(),
                "warning: this export brings no programs or images; `apply` does, and the rendered README has the steps"
            )?;
        }
        let shown = folder.to_string_lossy();
        let shown = shell_word(&shown);
        match self.form {
            Form::Tar => writeln!(
                stdout(),
                "They hold private keys. Unpack one with: ssh HOST sudo tar -C / -xpf - < {shown}/HOST.tar"
            )?,
            Form::CloudInit => warn_about_user_data(&files)?,
            Form::Ansible => {
                writeln!(stdout(), "Run: ansible-playbook -i {shown}/inventory.yml {shown}/playbook.yml")?
            }
        }
        Ok(Verdict::Fine)
    }
}

pub(super) fn report_leftovers(removed: &[String], kept: &[String]) -> std::io::Result<()> {
    if !removed.is_empty() {
        writeln!(
            stdout(),
            "Removed {}: the spec no longer has such a host.",
            printable(&prose::list(removed))
        )?;
    }
    for name in kept {
        writeln!(
            stderr(),
            "warning: {} is for no host of the spec, and may hold private keys; it was edited or is not on record, so \
             remove it yourself",
            printable(name)
        )?;
    }
    Ok(())
}

fn warn_about_user_data(files: &Exported) -> std::io::Result<()> {
    writeln!(
        stderr(),
        "warning: user-data holds the host's private keys, and any process or pod that reaches the metadata service can read it"
    )?;
    let Some((name, largest)) = files.iter().max_by_key(|(_, file)| file.bytes.len()) else { return Ok(()) };
    let size = largest.bytes.len().div_ceil(1024);
    let passed: Vec<String> = SIZE_LIMITS
        .iter()
        .filter(|(_, limit)| size > *limit)
        .map(|(cloud, limit)| format!("{cloud} ({limit} KiB)"))
        .collect();
    if passed.is_empty() {
        let (cloud, limit) = SIZE_LIMITS[0];
        return writeln!(
            stderr(),
            "note: the largest, {name}, is {size} KiB; size limits start at {limit} KiB, on {cloud}"
        );
    }
    writeln!(
        stderr(),
        "warning: {name} is {size} KiB, over the size limit of {}; cloud-init also reads it gzipped",
        passed.join(" and ")
    )
}
