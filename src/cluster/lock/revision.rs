//! Which of two renders is the later one, as far as the hosts are concerned.

use serde::{Deserialize, Serialize};

/// Whoever renders more often than this without a look at the hosts is believed on the number alone.
const MOST_REMEMBERED: usize = 32;
const SHORT: usize = 8;

/// The default is that of a lock from before there were revisions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revision {
    /// Goes up by one with each render that changes `digest`.
    pub number: u64,
    /// Of what the manifest says that the hosts, the API and the load balancer get.
    pub digest: String,
    /// The starts of the digests that it descends from, the latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<String>,
}

impl Revision {
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// That of the next render, which has this digest.
    pub fn next(&self, digest: String) -> Self {
        if self.digest == digest {
            return self.clone();
        }
        // TOML's integers are signed.
        let number = self.number.saturating_add(1).min(i64::MAX.unsigned_abs());
        Self { number, digest, earlier: self.lineage().take(MOST_REMEMBERED).collect() }
    }

    /// Stands for two renders at once. It has no digest, so the next render counts up.
    pub fn merged(&self, other: &Self) -> Self {
        let (mut ours, mut theirs, mut earlier) = (self.lineage(), other.lineage(), Vec::new());
        while let turn @ ([Some(_), _] | [_, Some(_)]) = [ours.next(), theirs.next()] {
            for digest in turn.into_iter().flatten() {
                if !earlier.contains(&digest) {
                    earlier.push(digest);
                }
            }
        }
        Self { number: self.number.max(other.number), digest: String::new(), earlier }
    }

    /// Whether this render was made knowing of `other`, which has no higher number.
    pub fn follows(&self, other: &Self) -> bool {
        let is_forgotten = self.earlier.len() >= MOST_REMEMBERED
            && self.number.saturating_sub(other.number) > MOST_REMEMBERED as u64 / 2;
        other.is_unset() || is_forgotten || self.lineage().any(|digest| other.digest.starts_with(&digest))
    }

    fn lineage(&self) -> impl Iterator<Item = String> {
        self.digest.get(..SHORT).map(str::to_owned).into_iter().chain(self.earlier.iter().cloned())
    }
}
