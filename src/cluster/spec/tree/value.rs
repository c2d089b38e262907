//! One value of the spec, read as text, a number, a list or a table.

use std::ops::Range;
use std::rc::Rc;

use toml::Spanned;
use toml::de::{DeString, DeValue};

use super::{At, Kind, SpecReader, Table, suggest};
use crate::base::{Place, Refusal, refuse};

/// Linux refuses a single argument of 128 KiB.
const MAX_TEXT_BYTES: usize = 64 << 10;
/// The longest keys are paths.
const MAX_KEY_BYTES: usize = 1 << 10;
/// A scheduler profile, the deepest real config, takes about 12. Writing YAML recurses.
const MAX_DEPTH: usize = 32;
/// Messages name a value below a longer path by that path alone.
const LONGEST_PATH: usize = 200;

#[derive(Clone)]
pub struct Value<'a> {
    pub reader: &'a SpecReader<'a>,
    /// Like `hosts.cp1.addresses`.
    pub path: Rc<str>,
    /// What it is declared to be.
    pub(super) kind: &'static Kind,
    pub(super) key: Range<usize>,
    pub(super) node: &'a Spanned<DeValue<'a>>,
    pub(super) depth: usize,
}

impl<'a> Value<'a> {
    pub fn root(reader: &'a SpecReader<'a>, node: &'a Spanned<DeValue<'a>>, kind: &'static Kind) -> Self {
        Self { reader, path: "".into(), kind, key: 0..0, node, depth: 0 }
    }

    pub fn place(&self) -> Place {
        self.reader.source.place(self.node.span())
    }

    pub fn key_place(&self) -> Place {
        self.reader.source.place(self.key.clone())
    }

    /// The file that it names, by its path from the spec's folder.
    pub fn file_path(&self) -> Option<String> {
        Some(self.reader.source.part_at(self.node.span().start).beside(self.text()?))
    }

    pub fn raw(&self) -> &'a DeValue<'a> {
        self.node.get_ref()
    }

    pub fn reject<T>(&self, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.reader.error(&self.place(), message, help);
        None
    }

    pub fn key_error(&self, message: impl Into<String>, help: impl Into<String>) {
        self.reader.error(&self.key_place(), message, help);
    }

    pub fn warning(&self, message: impl Into<String>, help: impl Into<String>) {
        self.reader.warning(&self.place(), message, help);
    }

    /// Reports a refusal of the key under which this value stands.
    pub fn check_key<T>(&self, parsed: Result<T, Refusal>) -> Option<T> {
        parsed.map_err(|Refusal { message, help }| self.key_error(message, help)).ok()
    }

    pub fn expected<T>(&self, what: &str, help: &str) -> Option<T> {
        self.reject(format!("`{}` must be {what}, but is of type {}", self.path, self.raw().type_str()), help)
    }

    /// Text of any content, for places where it is written as it is.
    pub fn any_text(&self) -> Option<&'a str> {
        self.raw().as_str().or_else(|| self.expected("text", "put the value in double quotes"))
    }

    /// One line of text, which a unit, an env file and a shell command can all carry unchanged.
    pub fn text(&self) -> Option<&'a str> {
        let text = self.any_text()?;
        if let Some(odd) = text.chars().find(|&character| !is_carried(character)) {
            let what = if matches!(odd, '\n' | '\r') { "a newline" } else { "a control character" };
            let message = format!("`{}` holds {what} ({})", self.path, odd.escape_default());
            return self.reject(message, "remove it; text of several lines belongs in a file, under `files`");
        }
        if text.len() > MAX_TEXT_BYTES {
            let message = format!("`{}` is longer than the limit of {} KiB", self.path, MAX_TEXT_BYTES >> 10);
            return self.reject(message, "put long text in a file, under `files`");
        }
        Some(text)
    }

    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, Refusal>) -> Option<T> {
        parse(self.text()?).map_or_else(|Refusal { message, help }| self.reject(message, help), Some)
    }

    pub fn parse_at<T>(&self, parse: impl FnOnce(&str) -> Result<T, Refusal>) -> Option<At<T>> {
        Some(At { value: self.parse(parse)?, place: self.place() })
    }

    /// One of a few words, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[T], word: fn(T) -> &'static str) -> Option<T> {
        self.parse(|text| {
            let words: Vec<&str> = choices.iter().copied().map(word).collect();
            match words.iter().position(|word| word.eq_ignore_ascii_case(text.trim())) {
                Some(index) => Ok(choices[index]),
                None => refuse(format!("`{}` cannot be {text:?}", self.path), suggest(text, &words)),
            }
        })
    }

    pub fn boolean(&self) -> Option<bool> {
        let help = "write `true` or `false`, without quotes";
        self.raw().as_bool().or_else(|| self.expected("true or false", help))
    }

    pub fn integer(&self) -> Option<i64> {
        let Some(number) = self.raw().as_integer() else {
            return self.expected("a whole number", "write the digits without quotes");
        };
        i64::from_str_radix(number.as_str(), number.radix()).ok().or_else(|| {
            self.reject(format!("`{}` is too large", self.path), "use a number that fits 64 bits")
        })
    }

    /// Text, a number or a boolean, as a program reads it on its command line.
    pub fn scalar(&self) -> Option<String> {
        match self.raw() {
            DeValue::String(_) => self.text().map(str::to_owned),
            DeValue::Integer(_) => self.integer().map(|number| number.to_string()),
            DeValue::Float(number) => Some(number.as_str().to_owned()),
            DeValue::Boolean(truth) => Some(truth.to_string()),
            _ => self.expected("text, a number or a boolean", "put the value in double quotes"),
        }
    }

    /// The items of a list. A lone value counts as a list of one.
    pub fn items(&self) -> Vec<Self> {
        let kind = self.kind.inner();
        match self.raw() {
            DeValue::Array(_) if self.depth >= MAX_DEPTH => {
                self.reject(too_deep(), "remove it").unwrap_or_default()
            }
            DeValue::Array(items) => {
                items.iter().map(|node| Self { kind, node, depth: self.depth + 1, ..self.clone() }).collect()
            }
            _ => vec![Self { kind, ..self.clone() }],
        }
    }

    /// Every item, or nothing if one is bad, so that no later check reasons from half a list.
    pub fn list<T>(&self, mut item: impl FnMut(&Self) -> Option<T>) -> Option<Vec<T>> {
        let read = |value| if self.reader.has_given_up() { None } else { item(&value) };
        let items: Vec<Option<T>> = self.items().into_iter().map(read).collect();
        items.into_iter().collect()
    }

    pub fn non_empty_list<T>(&self, item: impl FnMut(&Self) -> Option<T>) -> Option<Vec<T>> {
        let items = Some(self.list(item)?).filter(|items| !items.is_empty());
        items.or_else(|| self.reject(format!("`{}` is empty", self.path), "list at least one"))
    }

    /// A table whose keys the user chooses, ordered by key.
    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let table =
            self.raw().as_table().or_else(|| self.expected("a table", "write it as `{ key = value }`"));
        let mut entries: Vec<_> = (table.into_iter().flatten())
            .filter(|(key, _)| self.may_hold(key))
            .map(|(key, node)| {
                let name: &str = key.get_ref();
                let (path, kind) = (path_of(&self.path, name), self.kind.inner());
                (name, Self { reader: self.reader, path, kind, key: key.span(), node, depth: self.depth + 1 })
            })
            .collect();
        entries.sort_by_key(|(name, _)| *name);
        entries
    }

    fn may_hold(&self, key: &Spanned<DeString<'_>>) -> bool {
        let (message, help) = if key.get_ref().len() > MAX_KEY_BYTES {
            (format!("this key is longer than the limit of {} KiB", MAX_KEY_BYTES >> 10), "shorten it")
        } else if self.depth >= MAX_DEPTH {
            (too_deep(), "remove it")
        } else {
            return true;
        };
        self.reader.error(&self.reader.source.place(key.span()), message, help);
        false
    }

    /// A table with fixed keys.
    pub fn table(&self) -> Table<'a> {
        Table::new(self)
    }
}

pub(super) fn path_of(table: &Rc<str>, key: &str) -> Rc<str> {
    match table.len() {
        0 => key.into(),
        1..=LONGEST_PATH => format!("{table}.{key}").into(),
        _ => table.clone(),
    }
}

fn too_deep() -> String {
    format!("this is nested deeper than the limit of {MAX_DEPTH} levels")
}

/// systemd drops values with Unicode's non-characters, and some tools end a line at its separators.
fn is_carried(character: char) -> bool {
    !(character.is_control()
        || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fdd0}'..='\u{fdef}')
        || u32::from(character) & 0xfffe == 0xfffe)
}
