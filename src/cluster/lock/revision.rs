//! Which of two renders is the later one, as far as the hosts are concerned.

use serde::{Deserialize, Serialize};

/// The default is that of a lock from before there were revisions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revision {
    /// Goes up by one with each render that changes `digest`.
    pub number: u64,
    /// Of what the manifest says that the hosts, the API and the load balancer get.
    pub digest: String,
}

impl Revision {
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// That of the next render, which has this digest.
    pub fn next(&self, digest: String) -> Self {
        // TOML's integers are signed.
        let number = (self.number + u64::from(self.digest != digest)).min(i64::MAX.unsigned_abs());
        Self { number, digest }
    }
}
