//! A timer on each etcd member that takes, verifies and prunes snapshots.

use serde_json::json;

use super::{ETCDCTL_ENV, Probe, Service, Start};
use crate::base::quote::shell_word;
use crate::cluster::render::systemd::UNITS;
use crate::cluster::render::{Output, Setup};
use crate::cluster::spec::{Backup, Role, Settings};
use crate::cluster::templates;

pub const BACKUP: &Service = &Service {
    runs_on: |on| on.cluster.backup.is_some() && on.host.has(Role::Etcd),
    configure,
    health: |setup, _| Probe::is_active(setup.service),
    ..Service::new("etcd-backup.timer", Start::AfterNodes)
};

const SCRIPT: &str = "/etc/etcd/backup";
/// The first snapshot after a start waits this many seconds at most, for etcd to have a quorum.
pub const BACKUP_DELAY: i64 = 300;

/// A shell pattern for the finished snapshots. Their names sort by age.
pub fn snapshots(backup: &Backup) -> String {
    format!("{}/etcd-????????T??????Z.db", shell_word(&backup.folder))
}

fn configure(setup: &mut Setup<'_>, _: &mut Settings) {
    let Some(backup) = &setup.cluster.backup else { return };
    let every = backup.every.whole_seconds();
    let values = json!({
        "env": ETCDCTL_ENV,
        "folder": shell_word(&backup.folder),
        "snapshots": snapshots(backup),
        "keep": backup.keep,
    });
    setup.inert_file(SCRIPT, Output::public(templates::render("backup", &values)));
    let values = json!({ "description": "Take a snapshot of etcd", "order": ["After=etcd.service"], "script": SCRIPT, "at_boot": false });
    setup.file(format!("{UNITS}etcd-backup.service"), Output::public(templates::render("once", &values)));
    let timer =
        templates::render("backup-timer", &json!({ "first": every.min(BACKUP_DELAY), "every": every }));
    setup.settings_file(format!("{UNITS}{}", setup.service.name), Output::public(timer));
}
