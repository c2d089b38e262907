//! The key store: every key and certificate of a cluster, as one versioned TOML document.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Authority, Keyset, Pair};

const FORMAT: u32 = 1;
const HEADER: &str =
    "# A clustergen key store: the only copy of this cluster's keys. Back it up, and do not edit it.\n";

/// Has no `Debug`, so that it cannot end up in a message.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Store {
    format: u32,
    /// Public, and unique to the cluster.
    pub id: String,
    /// Keys the digests of private files, so that the public manifest gives no way to guess their content.
    pub salt: String,
    /// What the encryption keys protect. An imported cluster may have more than secrets here.
    pub encrypted_resources: Vec<String>,
    pub ca: Keyset<Pair>,
    pub etcd_ca: Keyset<Pair>,
    pub front_proxy_ca: Keyset<Pair>,
    pub service_account: Keyset<SigningKey>,
    pub encryption: Keyset<EncryptionKey>,
    /// By `Request::id`.
    pub leaves: BTreeMap<String, Issued>,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issued {
    /// The fingerprint of the CA that signed it.
    pub issuer: String,
    pub cert: String,
    pub key: String,
}

/// Signs service-account tokens. Both halves are PEM; one that only verifies has no private half.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SigningKey {
    pub public: String,
    pub private: String,
}

/// One provider of an EncryptionConfiguration. `identity`, which encrypts nothing, has no name or secret.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EncryptionKey {
    pub provider: String,
    pub name: String,
    /// Base64.
    pub secret: String,
}

impl EncryptionKey {
    pub fn identity() -> Self {
        Self { provider: "identity".into(), ..Self::default() }
    }

    pub fn is_identity(&self) -> bool {
        self.provider == "identity"
    }
}

/// Says nothing of the content: a parser's own message would quote it.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("has format {0}, from a newer clustergen; upgrade clustergen")]
    Newer(u32),
    #[error("is damaged; restore it from its backup")]
    Damaged,
}

impl Store {
    /// A store with an identity of its own, and no keys yet.
    pub fn blank() -> Result<Self, rcgen::Error> {
        let (id, salt) = (hex::encode(super::random::<8>()?), hex::encode(super::random::<32>()?));
        Ok(Self { format: FORMAT, id, salt, encrypted_resources: vec!["secrets".into()], ..Self::default() })
    }

    pub fn parse(text: &str) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        // A backup may have changed the line ends, which would otherwise reach the certificates.
        let text =
            &if text.contains('\r') { Cow::Owned(text.replace('\r', "")) } else { Cow::Borrowed(text) };
        match toml::from_str::<Self>(text) {
            Ok(store) if store.format == FORMAT => Ok(store),
            _ => Err(match toml::from_str(text) {
                Ok(Versioned { format }) if format > FORMAT => StoreError::Newer(format),
                _ => StoreError::Damaged,
            }),
        }
    }

    pub fn to_text(&self) -> String {
        HEADER.to_owned() + &toml::to_string(self).expect("a store holds only text and tables")
    }

    pub fn authority(&self, authority: Authority) -> &Keyset<Pair> {
        match authority {
            Authority::Cluster => &self.ca,
            Authority::Etcd => &self.etcd_ca,
            Authority::FrontProxy => &self.front_proxy_ca,
        }
    }

    pub fn authority_mut(&mut self, authority: Authority) -> &mut Keyset<Pair> {
        match authority {
            Authority::Cluster => &mut self.ca,
            Authority::Etcd => &mut self.etcd_ca,
            Authority::FrontProxy => &mut self.front_proxy_ca,
        }
    }

    /// Whether the key of the CA that signs is missing, as in a store that was rebuilt from the hosts.
    pub fn is_lost(&self, authority: Authority) -> bool {
        self.authority(authority).active.key.is_empty()
    }

    /// The private keys that no certificate's renewal can replace.
    pub fn shared_secrets(&self) -> impl Iterator<Item = &str> {
        let authorities = Authority::ALL.into_iter().flat_map(|authority| self.authority(authority).all());
        (authorities.map(|pair| pair.key.as_str()))
            .chain(self.service_account.all().map(|key| key.private.as_str()))
            .chain(self.encryption.all().map(|key| key.secret.as_str()))
    }

    /// Every certificate that is trusted for this CA. The signer comes first, because kubeadm reads only that.
    pub fn bundle(&self, authority: Authority) -> String {
        self.authority(authority).all().map(|pair| pair.cert.as_str()).collect()
    }
}
