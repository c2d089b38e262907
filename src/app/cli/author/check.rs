//! `render --check`, for one spec or for all of a repository's.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::render::{USUAL_SPEC, open_spec};
use crate::app::cli::terminal::stdout;
use crate::app::cli::{Format, Verdict, inspect, show_error};
use crate::app::workspace::{Project, Staleness, scan};
use crate::base::text::printable;
use crate::base::x509::Pems;
use crate::base::{prose, refuse};

/// The specs that `named` stands for. A folder is its spec.toml, unless it has none or `all` are wanted.
pub fn specs(named: &[PathBuf], all: bool) -> anyhow::Result<Vec<PathBuf>> {
    let mut specs = Vec::new();
    let here = [PathBuf::new()];
    for path in if named.is_empty() { &here } else { named } {
        let (folder, usual) = (Path::new(".").join(path), path.join(USUAL_SPEC));
        if !folder.is_dir() {
            specs.push(path.clone());
            continue;
        }
        let mut found = Vec::from_iter(usual.exists().then(|| usual.clone()));
        if all || found.is_empty() {
            let target = [scan::Target::new(&folder)?];
            found.extend(scan::specs(&target[0], &inspect::settings(&target, None)?.0));
        }
        // With none, opening the usual one says what is missing.
        specs.extend(if found.is_empty() { vec![usual] } else { found });
    }
    let mut seen = HashSet::new();
    specs.retain(|spec| seen.insert(std::path::absolute(spec).ok()));
    Ok(specs)
}

pub fn check(specs: &[PathBuf], out: Option<&Path>, format: Format) -> anyhow::Result<Verdict> {
    if out.is_some() && specs.len() > 1 {
        return refuse(
            "--out is the folder of one cluster, and there are several specs",
            "check that spec by itself",
        );
    }
    let (mut entries, mut all_stale, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for spec in specs {
        let checked =
            open_spec(spec, out, |_| Vec::new()).and_then(|project| Ok((stale(&project)?, project)));
        let (stale, project) = match checked {
            Err(error) if specs.len() > 1 => {
                show_error(&error);
                failed.push(spec.display());
                continue;
            }
            checked => checked?,
        };
        if format == Format::Text && stale.is_empty() {
            writeln!(stdout(), "{} is up to date.", project.out.display())?;
        } else if format == Format::Text {
            stale.iter().try_for_each(|path| writeln!(stdout(), "out of date: {}", printable(path)))?;
            writeln!(
                stdout(),
                "Run `{}`, with --no-keys if you lack the key store, and commit the result.",
                project.render_command()
            )?;
        }
        entries.push(json!({ "spec": spec.to_string_lossy(), "out_of_date": stale }));
        all_stale.extend(stale);
    }
    if format == Format::Json {
        writeln!(stdout(), "{:#}", json!({ "version": 1, "out_of_date": all_stale, "specs": entries }))?;
    }
    anyhow::ensure!(failed.is_empty(), "could not check {}", prose::list(failed));
    Ok(if all_stale.is_empty() { Verdict::Fine } else { Verdict::Faulty })
}

fn stale(project: &Project) -> anyhow::Result<Vec<String>> {
    Ok(match project.staleness(&Pems::default())? {
        Staleness::NotRendered => vec![format!("{} (not rendered yet)", project.out.display())],
        Staleness::Differences(paths) => paths,
    })
}
