//! How a key of the spec is declared.
//!
//! Each table's keys stand beside the code that reads them, and `root::KEYS` joins them into one tree. From it
//! come the errors for unknown and missing keys, the defaults, the JSON Schema and the manual's tables.

pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    /// One line, for editors and the manual.
    pub about: &'static str,
    /// Without quotes. It is read by the same code as a value that the spec states.
    pub default: Option<&'static str>,
    pub example: Option<&'static str>,
    /// For a required key: what to tell the user to add.
    pub required: Option<&'static str>,
    /// For a key that several tables have: the name under which it is described once.
    pub shared_as: Option<&'static str>,
}

pub enum Kind {
    Text,
    Boolean,
    /// From the first to the second.
    Integer(i64, i64),
    /// Text, a number or a boolean.
    Scalar,
    /// One of a few words.
    Choice(fn() -> Vec<&'static str>),
    /// One value may stand for a list of one.
    List(&'static Kind),
    /// A table with these keys, in the order in which messages list them.
    Table(&'static [Key]),
    /// A table whose keys the user chooses, like `[hosts.NAME]`.
    Map(&'static Key),
    /// Like `[[bindings]]`.
    Tables(&'static Key),
    /// A table whose content is some program's business.
    AnyTable,
}

impl Kind {
    pub const TEXTS: Self = Self::List(&Self::Text);

    /// The kind of the values inside a list or a map.
    pub(super) fn inner(&self) -> &Self {
        match self {
            Self::List(kind) => kind,
            Self::Map(key) | Self::Tables(key) => &key.kind,
            _ => self,
        }
    }

    pub fn keys(&self) -> &'static [Key] {
        if let Self::Table(keys) = self { keys } else { &[] }
    }
}

impl Key {
    pub const fn new(name: &'static str, kind: Kind) -> Self {
        Self { name, kind, about: "", default: None, example: None, required: None, shared_as: None }
    }

    pub const fn about(self, about: &'static str) -> Self {
        Self { about, ..self }
    }

    pub const fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    pub const fn example(self, value: &'static str) -> Self {
        Self { example: Some(value), ..self }
    }

    pub const fn required(self, what_to_add: &'static str) -> Self {
        Self { required: Some(what_to_add), ..self }
    }

    pub const fn shared_as(self, name: &'static str) -> Self {
        Self { shared_as: Some(name), ..self }
    }
}
