//! Each host against the last render. This is also the public JSON form.

use std::collections::BTreeSet;

use serde::Serialize;
use time::OffsetDateTime;

use crate::base::Refusal;
use crate::base::duration::in_words;
use crate::base::prose::{self, count};
use crate::base::text::printable;
use crate::base::version::Version;
use crate::cluster::live::{Difference, Drift, Found, Options, Plan, Wanted};
use crate::cluster::plan::{Health, Need};
use crate::cluster::render::services::BACKUP_DELAY;
use crate::cluster::spec::Backup;

#[derive(Serialize)]
pub struct Status {
    version: u32,
    #[serde(rename = "clean")]
    pub is_clean: bool,
    /// The number of the last render, and of the one on the hosts.
    rendered: u64,
    applied: Option<u64>,
    hosts: Vec<HostStatus>,
    api_answers: bool,
    /// None without `[etcd.backup]`.
    backup: Option<BackupStatus>,
    /// Those that the API lacks, or has otherwise.
    objects: Vec<String>,
    /// The titles of what `apply` would do.
    steps: Vec<String>,
    /// Why it would refuse.
    refusal: Option<String>,
    #[serde(skip)]
    help: Option<String>,
}

/// Of the newest snapshot on any member.
#[derive(Serialize)]
struct BackupStatus {
    host: Option<String>,
    path: Option<String>,
    age_seconds: Option<i64>,
    /// The timers have missed a turn.
    overdue: bool,
}

impl BackupStatus {
    fn of(backup: &Backup, found: &Found) -> Self {
        let newest = found.newest_snapshot();
        let age_seconds = newest.map(|(_, snapshot)| snapshot.age);
        let limit = 2 * backup.every.whole_seconds() + BACKUP_DELAY;
        let has_failed = found.surveys.values().any(|survey| survey.has_failed_backup);
        Self {
            host: newest.map(|(host, _)| host.to_owned()),
            path: newest.map(|(_, snapshot)| snapshot.path.clone()),
            age_seconds,
            overdue: age_seconds.map_or(has_failed, |age| age > limit),
        }
    }

    fn line(&self) -> String {
        let newest = match (&self.host, &self.path, self.age_seconds) {
            (Some(host), Some(path), Some(age)) => {
                format!("The newest snapshot is {} old: {host}:{path}", in_words(age))
            }
            _ => "There is no snapshot yet".into(),
        };
        let trouble = if self.overdue {
            ". One is overdue: see `journalctl -u etcd-backup` on the members"
        } else {
            ""
        };
        format!("{newest}{trouble}")
    }
}

#[derive(Default, Serialize)]
struct HostStatus {
    name: String,
    /// With the reason.
    unreachable: Option<String>,
    drift: Vec<FileStatus>,
    services: Vec<ServiceStatus>,
    /// None without a Node.
    ready: Option<bool>,
    expiry: Option<Expiry>,
}

#[derive(Serialize)]
struct FileStatus {
    path: String,
    difference: Difference,
}

#[derive(Serialize)]
struct ServiceStatus {
    name: &'static str,
    version: Option<Version>,
    rendered: String,
    health: Health,
    needs: Need,
}

#[derive(Serialize)]
struct Expiry {
    path: String,
    #[serde(serialize_with = "as_date")]
    date: OffsetDateTime,
    expired: bool,
}

fn as_date<S: serde::Serializer>(time: &OffsetDateTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&time.date())
}

/// The word that JSON has for it.
fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

impl Status {
    pub fn of(wanted: Wanted<'_>, found: &Found) -> Self {
        let drifts = Drift::of_all(wanted, found);
        let host = |name: &String| match drifts.get(name) {
            Some(drift) => HostStatus::of(wanted, found, name, drift),
            None => HostStatus {
                name: name.clone(),
                unreachable: found.unreachable.get(name).cloned(),
                ..HostStatus::default()
            },
        };
        let hosts: Vec<HostStatus> = wanted.cluster.hosts.iter().map(|one| host(&one.name)).collect();
        let (mut steps, refusal) = match Plan::to_apply(wanted, found, Options::default()) {
            Ok(plan) => (plan.steps.into_iter().map(|step| step.title).collect(), None),
            Err(Refusal { message, help }) => (Vec::new(), Some((message, help))),
        };
        steps.dedup();
        let (refusal, help) = refusal.unzip();
        let stale = found.api.iter().flat_map(|api| &api.stale);
        let backup = wanted.cluster.backup.as_ref().map(|backup| BackupStatus::of(backup, found));
        Self {
            version: 1,
            is_clean: steps.is_empty()
                && backup.as_ref().is_none_or(|backup| !backup.overdue)
                && refusal.is_none()
                && hosts.iter().all(|host| host.troubles().is_empty()),
            rendered: wanted.lock.revision.number,
            applied: found.record(wanted).map(|record| record.revision.number),
            hosts,
            api_answers: found.api.is_some(),
            backup,
            objects: stale.map(|object| format!("{} {}", object.kind, object.name)).collect(),
            steps,
            refusal,
            help,
        }
    }

    pub fn text(&self) -> String {
        let heading = ["HOST", "FILES", "KUBERNETES", "ETCD", "HEALTH", "NODE", "EXPIRES"].map(str::to_owned);
        let rows: Vec<[String; 7]> =
            [heading].into_iter().chain(self.hosts.iter().map(HostStatus::row)).collect();
        let widths: [usize; 7] =
            std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
        let mut lines: Vec<String> = rows
            .iter()
            .map(|row| row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect())
            .collect();
        lines.push(String::new());
        lines.extend(
            self.hosts
                .iter()
                .flat_map(|host| host.troubles().into_iter().map(|line| format!("{}: {line}", host.name))),
        );
        lines.extend(self.backup.iter().map(BackupStatus::line));
        if !self.api_answers {
            lines.push("No apiserver answers.".into());
        } else if !self.objects.is_empty() {
            lines.push(format!("In the API, these differ or are missing: {}.", prose::list(&self.objects)));
        }
        lines.push(match (&self.refusal, &self.help) {
            (Some(refusal), Some(help)) => {
                format!("`clustergen apply` would refuse: {refusal}\nhelp: {help}")
            }
            _ if !self.steps.is_empty() => {
                format!(
                    "`clustergen apply` has {}, the first of them \"{}\".",
                    count(self.steps.len(), "step"),
                    self.steps[0]
                )
            }
            _ if self.is_clean => "Every host has the last render, and its services are healthy.".into(),
            _ => "`clustergen apply` has nothing to do about that.".into(),
        });
        lines
            .iter()
            .flat_map(|line| line.split('\n'))
            .map(|line| format!("{}\n", printable(line.trim_end())))
            .collect()
    }
}

impl HostStatus {
    fn of(wanted: Wanted<'_>, found: &Found, name: &str, drift: &Drift) -> Self {
        let services = wanted.services_on(name).iter().filter(|one| !one.files.is_empty()).map(|one| {
            let (name, facts) = (one.service.name, drift.of(one.service.name));
            let version = drift.versions.get(name).copied();
            ServiceStatus {
                name,
                version,
                rendered: one.version.clone(),
                health: facts.health,
                needs: facts.need,
            }
        });
        Self {
            name: name.to_owned(),
            unreachable: None,
            drift: drift
                .files
                .iter()
                .map(|(path, &difference)| FileStatus { path: path.clone(), difference })
                .collect(),
            services: services.collect(),
            ready: found.api.as_ref().and_then(|api| Some(api.nodes.get(name)?.is_ready)),
            expiry: drift.expiry.clone().map(|(path, date)| Expiry {
                path,
                date,
                expired: date <= found.now,
            }),
        }
    }

    fn row(&self) -> [String; 7] {
        let versions = |is_etcd: bool| {
            let services = self
                .services
                .iter()
                .filter(|service| service.name.starts_with(if is_etcd { "etcd" } else { "kube" }));
            let versions: BTreeSet<String> =
                services.filter_map(|service| Some(service.version?.to_string())).collect();
            Vec::from_iter(versions).join(",")
        };
        let files = match self.drift.len() {
            _ if self.unreachable.is_some() => String::new(),
            0 => "current".into(),
            count => format!("{count} differ"),
        };
        let worst = self.services.iter().map(|service| service.health).min();
        let ready = self.ready.map_or("", |is_ready| if is_ready { "Ready" } else { "NotReady" });
        let expiry = self.expiry.as_ref().map(|expiry| expiry.date.date().to_string()).unwrap_or_default();
        [
            self.name.clone(),
            files,
            versions(false),
            versions(true),
            worst.map_or("unreachable".into(), word),
            ready.into(),
            expiry,
        ]
        .map(|cell| if cell.is_empty() { "-".into() } else { cell })
    }

    fn troubles(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.unreachable.clone());
        for difference in [Difference::Changed, Difference::Missing, Difference::Mode, Difference::Obsolete] {
            let paths: Vec<_> = self
                .drift
                .iter()
                .filter(|file| file.difference == difference)
                .map(|file| &file.path)
                .collect();
            let what =
                if difference == Difference::Mode { "wrong owner or mode".into() } else { word(difference) };
            lines.extend((!paths.is_empty()).then(|| format!("{what}: {}", prose::list(paths))));
        }
        for ServiceStatus { name, version, rendered, health, needs } in &self.services {
            lines.extend(match (health, needs, version) {
                (Health::Absent | Health::Stopped | Health::Unhealthy, ..) => {
                    Some(format!("{name} is {}", word(health)))
                }
                (_, Need::Upgrade, Some(version)) if version.to_string() != *rendered => {
                    Some(format!("{name} is {version}, and the render has {rendered}"))
                }
                (_, Need::Nothing, _) => None,
                _ => Some(format!("{name} needs a restart")),
            });
        }
        lines.extend(
            self.expiry
                .iter()
                .filter(|expiry| expiry.expired)
                .map(|expiry| format!("{} has expired", expiry.path)),
        );
        lines
    }
}
