//! `[ssh]`: how `apply`, `status` and `restore` reach the hosts.

use super::tree::{Key, Kind, Table};
use super::values;

pub const KEYS: &[Key] = &[
    Key::new("user", Kind::Text)
        .example("ops")
        .about("Whom to log in as. By default, your ssh config decides."),
    Key::new("balancers", Kind::TEXTS)
        .about("The machines on which `apply` keeps HAProxy's config, as `ssh` knows them."),
];

#[derive(Debug, Default)]
pub struct Ssh {
    pub user: Option<String>,
    pub balancers: Vec<String>,
}

/// No name starts with a dash, which ssh would take for an option.
pub fn read(table: Table<'_>) -> Ssh {
    let names = table
        .read("balancers", |value| value.list(|item| item.parse(|text| values::plain_name(text, "-_.:"))));
    Ssh {
        user: table.parse("user", |text| values::plain_name(text, "-_.@")),
        balancers: names.unwrap_or_default(),
    }
}
