//! The `[pki]` table.

use std::collections::{BTreeMap, BTreeSet};

use time::Duration;

use super::files::{read_private_source, read_source};
use super::installer::Installer;
use super::tree::{Key, Kind, Table, Value};
use super::values;
use crate::base::refuse;
use crate::cluster::keys::{Authority, KeyType, Pair, foreign, seal};
use crate::cluster::named::named;
use crate::release::Kubernetes;

#[derive(Debug)]
pub struct Pki {
    pub key: KeyType,
    pub ca_keys: CaKeys,
    /// age public keys. Any at all encrypts the key store.
    pub recipients: BTreeSet<String>,
    pub lifetime: Duration,
    pub ca_lifetime: Duration,
    pub own: BTreeMap<Authority, OwnCa>,
}

named! {
    /// Where the CAs' private keys may go.
    pub enum CaKeys {
        ControlPlane = "control-plane",
        StoreOnly = "store-only",
    }
}

/// A CA that the user brings.
#[derive(Debug)]
pub enum OwnCa {
    Whole(Pair),
    /// The key file is not there, which is fine once the store holds the key.
    CertificateOnly {
        pem: String,
        key_path: String,
    },
}

pub const KEYS: &[Key] = &[
    Key::new("key", Kind::Choice(|| KeyType::ALL.map(KeyType::name).into()))
        .default("ecdsa-p256")
        .about("The type of new keys."),
    Key::new("ca_keys", Kind::Choice(|| CaKeys::ALL.map(CaKeys::name).into()))
        .default("control-plane")
        .about("With store-only, no CA key reaches any host."),
    Key::new("recipients", Kind::TEXTS).about("age public keys. Any at all encrypts the key store."),
    Key::new("lifetime", Kind::Text)
        .default("1y")
        .about("How long a new certificate lasts. A whole number and one of the units s, h, d, w and y."),
    Key::new("ca_lifetime", Kind::Text)
        .default("10y")
        .about("How long a new CA lasts. A whole number and one of the units s, h, d, w and y."),
    Key { name: "ca", ..OWN_CA },
    Key { name: "etcd_ca", ..OWN_CA },
    Key { name: "front_proxy_ca", ..OWN_CA },
];

const OWN_CA: Key = Key::new("", Kind::Table(OWN_CA_KEYS))
    .shared_as("own_ca")
    .about("A root or intermediate CA of your own, as PEM files relative to the spec.");

const OWN_CA_KEYS: &[Key] = &[
    Key::new("cert", Kind::Text)
        .required("`cert = \"ca.crt\"`")
        .about("Its certificate, or a chain that holds it."),
    Key::new("key", Kind::Text)
        .required("`key = \"ca.key\"`")
        .about("Its RSA or EC key. Needed only until the key store holds it."),
];

pub fn read(table: Table<'_>, installer: &Installer) -> Pki {
    let own =
        [("ca", Authority::Cluster), ("etcd_ca", Authority::Etcd), ("front_proxy_ca", Authority::FrontProxy)];
    Pki {
        key: table.read_or_default("key", |value| value.choice(&KeyType::ALL, KeyType::name)),
        ca_keys: table.read_or_default("ca_keys", |value| ca_keys(value, installer)),
        recipients: table.read("recipients", |value| value.list(recipient)).into_iter().flatten().collect(),
        lifetime: table.read_or_default("lifetime", |value| value.parse(values::lifetime)),
        ca_lifetime: table.read_or_default("ca_lifetime", |value| value.parse(values::lifetime)),
        own: own.into_iter().filter_map(|(key, ca)| Some((ca, table.read(key, own_ca)?))).collect(),
    }
}

fn ca_keys(value: &Value<'_>, installer: &Installer) -> Option<CaKeys> {
    let choice = value.choice(&CaKeys::ALL, CaKeys::name)?;
    if choice == CaKeys::StoreOnly && installer.is_kubeadm() {
        let what = "a kubeadm that joins without the CA key";
        installer.needs(value, Kubernetes::kubeadm_joins_without_ca_key, what)?;
    }
    Some(choice)
}

fn recipient(value: &Value<'_>) -> Option<String> {
    // The text is never quoted back: a common slip is to paste the secret half.
    value.parse(|text| match seal::recipient(text.trim()) {
        Some(_) => Ok(text.trim().to_owned()),
        None => refuse(
            "this is not an age public key",
            "use the key that `age-keygen -y` prints, which starts with `age1`",
        ),
    })
}

fn own_ca(value: &Value<'_>) -> Option<OwnCa> {
    let table = value.table();
    let (cert, key) = (table.get("cert")?, table.get("key")?);
    let (pem, key_pem) = (read_source(&cert, false), read_private_source(&key, false));
    let (pem, key_pem) = (pem??, key_pem?);
    let Some(key_pem) = key_pem else {
        return Some(OwnCa::CertificateOnly { pem, key_path: key.file_path()? });
    };
    match foreign::authority(&pem, &key_pem) {
        Ok(pair) => Some(OwnCa::Whole(pair)),
        Err(error) => if error.is_about_key() { key } else { cert }.reject(error.to_string(), error.help()),
    }
}
