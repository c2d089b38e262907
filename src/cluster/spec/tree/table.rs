//! A table of the spec, read by its declared keys.

use std::rc::Rc;

use toml::Spanned;
use toml::de::DeValue;

use super::value::path_of;
use super::{Key, Kind, SpecReader, Value, nearest, suggest};
use crate::base::{Place, Refusal};

/// When dropped, it reports its unknown and missing keys.
pub struct Table<'a> {
    pub reader: &'a SpecReader<'a>,
    pub place: Place,
    path: Rc<str>,
    keys: &'static [Key],
    entries: Vec<(&'a str, Value<'a>)>,
    /// It is no table, or lies in something that is none. That has been reported.
    is_malformed: bool,
}

impl<'a> Table<'a> {
    pub(super) fn new(value: &Value<'a>) -> Self {
        let (reader, place, path) = (value.reader, value.key_place(), value.path.clone());
        let (keys, is_malformed) = (value.kind.keys(), !value.raw().is_table());
        Self { reader, place, path, keys, entries: value.entries(), is_malformed }
    }

    /// Refuses a key that people will look for here, with better help than an unknown key gets.
    pub fn without(mut self, name: &str, help: &str) -> Self {
        for (_, value) in self.entries.extract_if(.., |(stated, _)| *stated == name) {
            value.key_error(format!("unknown key `{}`", value.path), help);
        }
        self
    }

    pub fn declares(&self, name: &str) -> bool {
        self.keys.iter().any(|key| key.name == name)
    }

    fn key(&self, name: &str) -> &'static Key {
        let key = self.keys.iter().find(|key| key.name == name);
        key.unwrap_or_else(|| panic!("`{}` is read, but not declared", path_of(&self.path, name)))
    }

    /// The value that the spec states.
    pub fn get(&self, name: &str) -> Option<Value<'a>> {
        let kind = &self.key(name).kind;
        let (_, value) = self.entries.iter().find(|(stated, _)| *stated == name)?;
        Some(Value { kind, ..value.clone() })
    }

    /// Reads the stated value, or else the default, if the key has one.
    pub fn read<T>(&self, name: &str, read: impl FnOnce(&Value<'_>) -> Option<T>) -> Option<T> {
        match self.get(name) {
            Some(value) => read(&value),
            None => self.read_default(name, read),
        }
    }

    pub fn parse<T>(&self, name: &str, parse: impl FnOnce(&str) -> Result<T, Refusal>) -> Option<T> {
        self.read(name, |value| value.parse(parse))
    }

    /// The default stands in for a bad value too, so that the rest of the spec can be checked.
    pub fn read_or_default<T>(&self, name: &str, read: impl Fn(&Value<'_>) -> Option<T>) -> T {
        let stated = self.get(name).and_then(|value| read(&value));
        stated.or_else(|| self.read_default(name, read)).expect("the key is declared with a valid default")
    }

    /// A default is said to be where its table is.
    fn read_default<T>(&self, name: &str, read: impl FnOnce(&Value<'_>) -> Option<T>) -> Option<T> {
        let Key { kind, default, .. } = self.key(name);
        let node = match kind {
            Kind::Boolean | Kind::Integer(..) => DeValue::parse((*default)?).ok()?.into_inner(),
            _ => DeValue::String((*default)?.into()),
        };
        let (path, key) = (path_of(&self.path, name), self.place.span.clone());
        let node = &Spanned::new(key.clone(), node);
        read(&Value { reader: self.reader, path, kind, key, node, depth: 0 })
    }

    /// A table inside this one; an absent one is empty.
    pub fn table(&self, name: &str) -> Self {
        if let Some(value) = self.get(name) {
            return value.table();
        }
        let (path, keys) = (path_of(&self.path, name), self.key(name).kind.keys());
        Self { path, keys, place: self.place.clone(), entries: Vec::new(), ..*self }
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        // A required table is missed through its own keys.
        let required = self.keys.iter().filter(|key| !self.is_malformed && key.kind.keys().is_empty());
        let mut missing: Vec<_> = required.filter_map(|key| Some((key.name, key.required?))).collect();
        missing.retain(|(name, _)| self.get(name).is_none());
        let unknown = self.entries.iter().filter(|(name, _)| !self.declares(name));
        for (name, value) in unknown.take_while(|_| !self.reader.has_given_up()) {
            let known: Vec<&str> = self.keys.iter().map(|key| key.name).collect();
            // A misspelt key is one error, not an unknown key and a missing one.
            missing.retain(|(key, _)| nearest(name, known.iter().copied()) != Some(key));
            // TOML puts a line under whichever table came before it.
            let help = if matches!(*name, "include" | "schema") {
                "move it above the first table".into()
            } else {
                suggest(name, &known)
            };
            value.key_error(format!("unknown key `{}`", value.path), help);
        }
        for (name, what_to_add) in missing {
            let message = format!("`{}` is missing", path_of(&self.path, name));
            self.reader.error(&self.place, message, format!("add {what_to_add}"));
        }
    }
}
