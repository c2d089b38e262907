//! `[etcd.backup]`: snapshots on a timer.

use time::Duration;

use super::tree::{Key, Kind, Value};
use super::values;
use crate::base::duration::parse_duration;
use crate::base::refuse;
use crate::release::Etcd;

const MOST_KEPT: i64 = 10_000;

pub const KEYS: &[Key] = &[
    Key::new("every", Kind::Text)
        .default("6h")
        .about("From 10s to 1y. A whole number and one of the units s, h, d, w and y."),
    Key::new("keep", Kind::Integer(1, MOST_KEPT))
        .default("28")
        .about("How many snapshots each member keeps."),
    Key::new("folder", Kind::Text).default("/var/backups/etcd").about("Where they go, on each member."),
];

#[derive(Debug)]
pub struct Backup {
    pub every: Duration,
    pub keep: i64,
    pub folder: String,
}

pub fn read(value: &Value<'_>, etcd: Option<Etcd>) -> Option<Backup> {
    if etcd.is_some_and(|etcd| !etcd.has_v3_api()) {
        value.key_error("etcd 2 has no snapshots", "remove this table, or use etcd 3");
    }
    let table = value.table();
    let every = table.read_or_default("every", |value| {
        value.parse(|text| match parse_duration(text) {
            Ok(every) if (Duration::seconds(10)..=Duration::days(365)).contains(&every) => Ok(every),
            Ok(_) => refuse(format!("backups cannot be {text} apart"), "use a time from 10s to 1y"),
            Err(message) => refuse(message, "write \"1d\" for daily, or \"1800s\" for every 30 minutes"),
        })
    });
    let keep = table.read_or_default("keep", |value| match value.integer()? {
        keep @ 1..=MOST_KEPT => Some(keep),
        keep => value
            .reject(format!("cannot keep {keep} snapshots"), format!("use a number from 1 to {MOST_KEPT}")),
    });
    let folder = table
        .read_or_default("folder", |value| value.parse(|text| values::host_path(text.trim_end_matches('/'))));
    Some(Backup { every, keep, folder })
}
