//! The first steps of every command that reads a tree: settings, files and findings.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::bail;
use time::format_description::well_known::Rfc3339;
use time::macros::format_description;
use time::{Date, OffsetDateTime};

use crate::app::report::summary::Hidden;
use crate::app::report::text;
use crate::app::settings::Settings;
use crate::app::workspace::mending::Rendered;
use crate::app::workspace::scan::{self, Scan, SettingsFile, Target};
use crate::base::{FileSet, Finding, Place, Severity};
use crate::lint::{self, Outcome, Overview};
use crate::release::{Etcd, Kubernetes};

#[derive(clap::Args)]
pub struct Reading {
    /// Settings to use instead of the nearest .clustergen.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Judge certificates on this day (2030-01-31, at 00:00 UTC) or at this RFC 3339 time [default: now]
    #[arg(long, value_name = "DATE", value_parser = moment)]
    at: Option<OffsetDateTime>,
}

#[derive(clap::Args)]
pub struct Versions {
    /// The Kubernetes release, where the files state none
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<Kubernetes>,
    /// The etcd release, where the files state none
    #[arg(long, value_name = "VERSION")]
    etcd_version: Option<Etcd>,
}

pub struct Tree {
    pub scan: Scan,
    pub settings: Settings,
    pub now: OffsetDateTime,
}

/// The findings that are shown.
pub struct Judged {
    pub outcome: Outcome,
    pub hidden: Hidden,
    /// Those that would have a fix, were it not at this place in a rendered file.
    pub rendered: Vec<(Finding, Place)>,
}

impl Reading {
    pub fn read(&self, paths: &[impl AsRef<Path>]) -> anyhow::Result<Tree> {
        let targets = paths.iter().map(|path| Target::new(path.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let (settings, file) = settings(&targets, self.config.as_deref())?;
        let mut scan = scan::read(&targets, &settings);
        // Findings about a spec may point into these.
        let included = crate::app::workspace::Project::included_by(&scan.files);
        included.iter().for_each(|part| scan.files.insert(part.path.clone(), part.bytes));
        if let Some((path, text)) = file {
            scan.files.insert(path, text.into_bytes()); // Findings about waivers point into it.
        }
        Ok(Tree { scan, settings, now: self.at.unwrap_or_else(OffsetDateTime::now_utc) })
    }
}

/// The `named` settings or the nearest, with their file's path and text.
pub fn settings(
    targets: &[Target],
    named: Option<&Path>,
) -> anyhow::Result<(Settings, Option<(String, String)>)> {
    Ok(match scan::settings_file(targets, named)? {
        Some(SettingsFile { path, text, path_map }) => match Settings::parse(&path, &text, path_map) {
            Ok(settings) => (settings, Some((path, text))),
            Err(mistakes) => {
                let files = FileSet::from_iter([(path.as_str(), text.as_bytes())]);
                let place = |span| Place { path: path.as_str().into(), span };
                let mistakes = Vec::from_iter(mistakes.into_iter().map(|one| (one.message, place(one.span))));
                write!(anstream::stderr(), "{}", text::mistakes(&mistakes, &files))?;
                bail!("the settings are invalid");
            }
        },
        None => (Settings::default(), None),
    })
}

impl Tree {
    pub fn options(&self, versions: &Versions) -> lint::Options {
        lint::Options {
            kubernetes: versions.kubernetes_version.or(self.settings.kubernetes),
            etcd: versions.etcd_version.or(self.settings.etcd),
            now: Some(self.now),
            ..lint::Options::default()
        }
    }

    /// Gives some files other texts, in memory.
    pub fn replace<'a>(&mut self, texts: impl IntoIterator<Item = (&'a str, &'a [u8])>) {
        let texts: HashMap<&str, &[u8]> = texts.into_iter().collect();
        let Scan { files, view, .. } = &mut self.scan;
        let names = view
            .files
            .iter()
            .filter_map(|file| Some((file.path.clone(), *texts.get(&*view.shown(file.path))?)));
        names.collect::<Vec<_>>().into_iter().for_each(|(name, bytes)| view.files.insert(name, bytes));
        texts.into_iter().for_each(|(path, bytes)| files.insert(path, bytes));
    }

    pub fn judge(&self, options: &lint::Options, with_notes: bool) -> Judged {
        let (mut outcome, files) = (self.check(options), &self.scan.files);
        let waived = self.waive(&mut outcome.findings);
        let notes =
            outcome.findings.extract_if(.., |finding| finding.severity == Severity::Note && !with_notes);
        let hidden = Hidden { notes: notes.count(), waived };
        outcome.findings.sort_by_key(|finding| Reverse(finding.severity));

        let mut renders = Rendered::default();
        let rendered = outcome.findings.iter_mut().filter_map(|finding| {
            let mut places = finding.fix.as_ref()?.changes.iter().map(|change| &change.place);
            let place =
                places.find(|place| files.get(&place.path).is_some_and(|file| renders.includes(file)))?;
            let place = finding.faulty_places().find(|at| at.path == place.path).unwrap_or(place).clone();
            finding.fix = None;
            Some((finding.clone(), place))
        });
        Judged { rendered: rendered.collect(), outcome, hidden }
    }

    /// A finding that is waived on some of its hosts is not fixed on those.
    fn waive(&self, findings: &mut Vec<Finding>) -> usize {
        let key = |finding: &Finding| (finding.rule.name, finding.message.clone());
        let places = |finding: &Finding| finding.faulty_places().cloned().collect::<HashSet<_>>();
        let fixable = findings.iter().filter(|finding| finding.fix.is_some());
        let mut before: HashMap<_, Vec<_>> = HashMap::new();
        fixable.for_each(|finding| before.entry(key(finding)).or_default().push(places(finding)));
        let waived = self.settings.apply(findings, &self.scan.files);
        for finding in findings.iter_mut().filter(|finding| finding.fix.is_some()) {
            let kept = places(finding);
            let Some(all) =
                before.get(&key(finding)).and_then(|all| all.iter().find(|all| all.is_superset(&kept)))
            else {
                continue;
            };
            let spared: HashSet<_> = all.difference(&kept).map(|place| &place.path).collect();
            finding.fix = finding.fix.take().and_then(|mut fix| {
                fix.changes.retain(|change| !spared.contains(&change.place.path));
                (!fix.changes.is_empty()).then_some(fix)
            });
        }
        waived
    }

    /// Every finding, before waivers.
    pub fn check(&self, options: &lint::Options) -> Outcome {
        let Scan { files, view, unchecked, renders, .. } = &self.scan;
        let mut outcome = lint::check(&view.files, options);
        let locations = outcome.findings.iter_mut().flat_map(|finding| &mut finding.locations);
        locations.for_each(|location| view.show(&mut location.place));
        let fixes = outcome.findings.iter_mut().flat_map(|finding| &mut finding.fix);
        fixes.flat_map(|fix| &mut fix.changes).for_each(|change| view.show(&mut change.place));
        outcome.unchecked.iter_mut().for_each(|entry| entry.path = view.shown(&entry.path));
        for cluster in &mut outcome.clusters {
            cluster.folder = view.shown(cluster.folder.trim_end_matches('/'));
            cluster.places_mut().flatten().for_each(|place| view.show(place));
        }
        let sighted = outcome.sightings.iter_mut().flat_map(|sighting| &mut sighting.paths);
        sighted.for_each(|path| *path = view.shown(path));
        let specs = crate::app::workspace::check_specs(files, &options.pems);
        let (leaks, unsearched) = self.scan.secrets_in_git(&self.settings, &specs.private_sources);
        outcome.checked.files += specs.count;
        // A spec whose render is in the tree has been counted through that.
        let is_rendered =
            |spec: &Overview| outcome.clusters.iter().any(|cluster| cluster.title() == spec.title());
        let unrendered: Vec<Overview> =
            specs.clusters.into_iter().filter(|spec| !is_rendered(spec)).collect();
        outcome.clusters.extend(unrendered);
        outcome.findings.extend([leaks, renders.stale.clone(), specs.findings].concat());
        outcome.unchecked.extend(unchecked.iter().cloned().chain(unsearched));
        outcome.unchecked.sort();
        outcome.unchecked.dedup();
        outcome
    }
}

fn moment(text: &str) -> Result<OffsetDateTime, &'static str> {
    let day = Date::parse(text, format_description!("[year]-[month]-[day]"));
    (day.map(|day| day.midnight().assume_utc()).or_else(|_| OffsetDateTime::parse(text, &Rfc3339)))
        .map_err(|_| "write a day like 2030-01-31, or a time like 2030-01-31T12:00:00Z")
}
