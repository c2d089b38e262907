//! Key material and the store that holds it. Nothing here knows a spec.

pub mod foreign;
mod keyset;
mod kinds;
pub mod seal;
mod store;

use std::fmt;
use std::sync::Arc;

pub use keyset::{Keyset, Stage};
pub use kinds::{Authority, KeyType, Secret};
use serde::{Deserialize, Serialize};
pub use store::{EncryptionKey, Issued, SigningKey, Store, StoreError};

use crate::base::x509::{Certificate, Pem};

/// A certificate and its private key, both as PEM. The key is empty if it is lost.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pair {
    pub cert: String,
    pub key: String,
}

impl Pair {
    pub fn certificate(&self) -> Option<Arc<Certificate>> {
        Pem::parse(self.cert.as_bytes()).certificates().next().cloned()
    }
}

impl fmt::Debug for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pair").field("cert", &self.cert).finish_non_exhaustive()
    }
}

pub fn random<const BYTES: usize>() -> Result<[u8; BYTES], rcgen::Error> {
    let mut bytes = [0; BYTES];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| rcgen::Error::RingUnspecified)?;
    Ok(bytes)
}

pub fn to_pem(label: &str, der: impl Into<Vec<u8>>) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), config)
}
