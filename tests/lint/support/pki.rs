//! Throwaway certificates, valid through 2030 unless a test says otherwise.

use std::sync::LazyLock;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, date_time_ymd,
};

pub static CA: LazyLock<Authority> = LazyLock::new(|| Authority::new("kubernetes"));
pub static ETCD_CA: LazyLock<Authority> = LazyLock::new(|| Authority::new("etcd-ca"));
pub static PROXY_CA: LazyLock<Authority> = LazyLock::new(|| Authority::new("front-proxy-ca"));

pub struct Authority {
    pub pair: Pair,
    issuer: Issuer<'static, KeyPair>,
}

/// As PEM.
#[derive(Clone)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

/// What a certificate is to say.
pub struct Subject(pub CertificateParams);

impl Subject {
    /// `name` is the common name, with a group in front if it has one: `system:nodes/system:node:w1`.
    pub fn new(name: &str, names: &[&str], usages: &[ExtendedKeyUsagePurpose]) -> Self {
        let mut params =
            CertificateParams::new(names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>()).unwrap();
        params.distinguished_name = DistinguishedName::new();
        if let Some((group, _)) = name.split_once('/') {
            params.distinguished_name.push(DnType::OrganizationName, group);
        }
        params.distinguished_name.push(DnType::CommonName, name.rsplit('/').next().unwrap());
        params.extended_key_usages = usages.to_vec();
        (params.not_before, params.not_after) = (date_time_ymd(2030, 1, 1), date_time_ymd(2031, 1, 1));
        Self(params)
    }

    pub fn client(name: &str) -> Self {
        Self::new(name, &[], &[ExtendedKeyUsagePurpose::ClientAuth])
    }

    pub fn server(name: &str, names: &[&str]) -> Self {
        Self::new(name, names, &[ExtendedKeyUsagePurpose::ServerAuth])
    }

    pub fn peer(name: &str, names: &[&str]) -> Self {
        Self::new(name, names, &[ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth])
    }

    pub fn authority(name: &str) -> Self {
        let mut subject = Self::new(name, &[], &[]);
        subject.0.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        subject
    }

    /// Ends on that day of 2030.
    pub fn until(mut self, month: u8, day: u8) -> Self {
        self.0.not_after = date_time_ymd(2030, month, day);
        self
    }
}

impl Authority {
    pub fn new(name: &str) -> Self {
        Self::from(Subject::authority(name), None)
    }

    /// Self-signed without a parent.
    pub fn from(subject: Subject, parent: Option<&Self>) -> Self {
        let key = KeyPair::generate().unwrap();
        let certificate = parent
            .map_or_else(|| subject.0.self_signed(&key), |parent| subject.0.signed_by(&key, &parent.issuer));
        Self {
            pair: Pair { certificate: certificate.unwrap().pem(), key: key.serialize_pem() },
            issuer: Issuer::new(subject.0, key),
        }
    }

    pub fn issue(&self, subject: Subject) -> Pair {
        Self::from(subject, Some(self)).pair
    }
}

/// A private key and its public half, as PEM.
pub fn key_pair() -> (String, String) {
    let key = KeyPair::generate().unwrap();
    (key.serialize_pem(), key.public_key_pem())
}
