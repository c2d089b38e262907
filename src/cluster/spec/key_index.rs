//! Finds where a spec states something, for faults that show only once the cluster is put together or rendered.

use std::collections::HashMap;

use toml::de::{DeTable, DeValue};

use super::{AutoscaledPool, SpecText, args, table_name};
use crate::base::Place;
use crate::release::Program;

impl SpecText {
    pub fn key_index(&self) -> KeyIndex<'_> {
        let root = self.document().map(|(root, _)| root).unwrap_or_default();
        let hosts = root.get("hosts").and_then(|hosts| hosts.get_ref().as_table()).into_iter().flatten();
        let host_keys = hosts.map(|(key, _)| (key.get_ref().to_ascii_lowercase(), key.get_ref().to_string()));
        KeyIndex { source: self, host_keys: host_keys.collect(), root: DeValue::Table(root) }
    }
}

pub struct KeyIndex<'a> {
    source: &'a SpecText,
    root: DeValue<'a>,
    /// Each host's key as it is spelt, by the host's name.
    host_keys: HashMap<String, String>,
}

/// A key of the spec, with its value.
#[derive(Clone)]
pub struct StatedKey<'a> {
    pub key: &'a str,
    /// Of the key, or of an item of a list.
    pub place: Place,
    value: &'a DeValue<'a>,
    source: &'a SpecText,
}

impl KeyIndex<'_> {
    /// The entry at a dotted path, like `network.pods`.
    pub fn at(&self, path: &str) -> Option<StatedKey<'_>> {
        StatedKey { key: "", place: self.source.place(0..0), value: &self.root, source: self.source }.at(path)
    }

    /// A host's table, then its pool's. The machine that stands for an autoscaled pool has only the second.
    fn layers(&self, host: &str) -> impl Iterator<Item = StatedKey<'_>> + use<'_> {
        let own = self.host_keys.get(host).and_then(|key| self.at("hosts")?.get(key));
        let pool = self.at("pools").and_then(|pools| match &own {
            Some(own) => pools.get(own.get("pool")?.value.as_str()?),
            None => pools.entries().find(|pool| AutoscaledPool::machine_name(pool.key) == host),
        });
        [own, pool].into_iter().flatten()
    }

    /// The entry at a dotted path that a host goes by: its own, or else its pool's.
    pub fn of_host(&self, host: &str, path: &str) -> Option<StatedKey<'_>> {
        self.layers(host).find_map(|layer| layer.at(path))
    }

    /// A program's tables, the one that wins first: the host's own, its pool's, then the cluster's.
    pub fn tables(&self, host: &str, program: Program) -> impl Iterator<Item = StatedKey<'_>> {
        let key = table_name(program);
        self.layers(host).filter_map(move |layer| layer.get(key)).chain(self.at(key))
    }

    /// The entry of `args` that gives a flag on a host.
    pub fn flag(&self, host: &str, program: Program, name: &str) -> Option<StatedKey<'_>> {
        let mut args = self.tables(host, program).filter_map(|table| table.get("args"));
        args.find_map(|args| args.entries().find(|arg| arg.flag_name() == name))
    }

    /// The entry of `config` that gives the field at `keys` on a host. An item of a list goes by its index.
    pub fn field(&self, host: &str, program: Program, keys: &[impl AsRef<str>]) -> Option<StatedKey<'_>> {
        let (top, below) = keys.split_first()?;
        self.tables(host, program).find_map(|table| {
            below.iter().try_fold(table.get("config")?.get(top.as_ref())?, |entry, key| {
                if entry.value.is_table() { entry.get(key.as_ref()) } else { entry.item(key.as_ref()) }
            })
        })
    }

    /// The entries of every program's `files`, each with its path on the host.
    pub fn files(&self) -> impl Iterator<Item = (&str, StatedKey<'_>)> {
        let tables =
            Program::ALL.into_iter().filter_map(|program| self.at(table_name(program))?.get("files"));
        tables.flat_map(|files| files.entries()).map(|file| (file.key.trim_end_matches('/'), file))
    }
}

impl<'a> StatedKey<'a> {
    pub fn get(&self, key: &str) -> Option<Self> {
        let (key, value) = self.value.as_table()?.get_key_value(key)?;
        Some(Self {
            key: key.get_ref(),
            place: self.source.place(key.span()),
            value: value.get_ref(),
            ..*self
        })
    }

    fn item(&self, index: &str) -> Option<Self> {
        let item = self.value.as_array()?.get(index.parse::<usize>().ok()?)?;
        Some(Self { place: self.source.place(item.span()), value: item.get_ref(), ..*self })
    }

    pub fn at(&self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self.clone(), |entry, key| entry.get(key))
    }

    /// What a table holds. Any other value holds nothing.
    pub fn entries(&self) -> impl Iterator<Item = Self> + use<'a> {
        let (table, keys) = (self.clone(), self.value.as_table().into_iter().flat_map(DeTable::keys));
        keys.filter_map(move |key| table.get(key.get_ref()))
    }

    /// For an entry of `args`.
    pub fn flag_name(&self) -> String {
        args::flag_name(self.key)
    }
}
