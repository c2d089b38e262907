//! A key with the others that are trusted beside it while it is being replaced.

use serde::{Deserialize, Serialize};

use crate::cluster::named::named;

named! {
    /// How far a rotation has come. Hosts on neighbouring stages work together.
    #[derive(Default, Serialize, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    pub enum Stage {
        /// No rotation has begun, or the last one was taken back.
        #[default]
        NotStarted = "not-started",
        /// The old key signs, and both are trusted.
        TrustBoth = "trust-both",
        /// The new key signs, and both are trusted.
        Switch = "switch",
        /// The old key is gone, and the rotation is over.
        DropOld = "drop-old",
    }
}

impl Stage {
    pub fn next(self) -> Self {
        match self {
            Self::NotStarted | Self::DropOld => Self::TrustBoth,
            Self::TrustBoth => Self::Switch,
            Self::Switch => Self::DropOld,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "T: Deserialize<'de>"))]
pub struct Keyset<T> {
    pub stage: Stage,
    /// The one that signs or encrypts.
    pub active: T,
    /// Trusted too. In a rotation the first is the active key's counterpart; an import may bring more.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<T>,
}

impl<T> Keyset<T> {
    pub fn new(active: T) -> Self {
        Self { stage: Stage::NotStarted, active, others: Vec::new() }
    }

    /// Everything trusted, the active key first.
    pub fn all(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.active).chain(&self.others)
    }

    /// Whether `other` trusts everything that this does.
    pub fn is_within(&self, other: &Self) -> bool
    where
        T: PartialEq,
    {
        self.all().all(|key| other.all().any(|theirs| theirs == key))
    }

    pub fn map<U>(&self, mut convert: impl FnMut(&T) -> U) -> Keyset<U> {
        let active = convert(&self.active);
        Keyset { stage: self.stage, active, others: self.others.iter().map(convert).collect() }
    }

    /// Moves to a neighbouring stage, or stays. Gives `Ok(false)` if that would skip one.
    pub fn step<E>(&mut self, to: Stage, new_key: impl FnOnce() -> Result<T, E>) -> Result<bool, E> {
        use Stage::{DropOld, NotStarted, Switch, TrustBoth};
        match (self.stage, to, self.others.first_mut()) {
            (at, to, _) if at == to => {}
            (NotStarted | DropOld, TrustBoth, _) => self.others.insert(0, new_key()?),
            (TrustBoth, NotStarted, Some(_)) => drop(self.others.remove(0)),
            (TrustBoth, Switch, Some(other)) | (Switch, TrustBoth, Some(other)) => {
                std::mem::swap(&mut self.active, other)
            }
            (Switch, DropOld, _) => self.others.clear(),
            _ => return Ok(false),
        }
        self.stage = to;
        Ok(true)
    }
}
