//! Takes in a CA or a signing key that was made elsewhere.

use rcgen::{KeyPair, PublicKeyData};

use super::{Pair, SigningKey, to_pem};
use crate::base::x509::{Critical, CriticalExtension, Item, KeyAlgorithm, Pem, PublicKey, Usage};

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("this file holds no PEM certificate")]
    NoCertificate,
    #[error("\"{0}\" is not a CA certificate")]
    NotAuthority(String),
    #[error("\"{0}\" is restricted to other uses than TLS servers and clients")]
    Restricted(String),
    #[error("\"{0}\" has {1}, so etcd and Kubernetes would refuse all that it signs")]
    Extension(String, CriticalExtension),
    #[error("this file holds no PEM private key")]
    NoKey,
    #[error("this key is protected by a passphrase")]
    Encrypted,
    #[error("this key is of a kind that clustergen cannot sign with")]
    Unsupported,
    #[error("this key does not match the certificate \"{0}\"")]
    Mismatch(String),
}

impl Unusable {
    pub fn is_about_key(&self) -> bool {
        matches!(self, Self::NoKey | Self::Encrypted | Self::Unsupported | Self::Mismatch(_))
    }

    pub fn help(&self) -> &'static str {
        match self {
            Self::NoCertificate => "convert it with `openssl x509 -inform der -in FILE -out ca.crt`",
            Self::NotAuthority(_) => {
                "use a certificate whose basic constraints say CA:TRUE, and whose key usage allows keyCertSign"
            }
            Self::Restricted(_) => {
                "use a CA without extended key usages, or with both serverAuth and clientAuth"
            }
            Self::Extension(..) => {
                "have the CA's certificate issued again, for the same key, with that extension left out or not critical"
            }
            Self::NoKey | Self::Encrypted => {
                "write a plain copy with `openssl pkey -in FILE -out ca.key`; delete it after the render"
            }
            Self::Unsupported => "use an RSA key of 2048 bits or more, or an EC key on P-256, P-384 or P-521",
            Self::Mismatch(_) => "give the key that belongs to this certificate",
        }
    }
}

/// Of a chain, only the certificate that the key belongs to is kept: trusting a company's root would
/// also let in the clients of all its other intermediates.
pub fn authority(cert_pem: &str, key_pem: &str) -> Result<Pair, Unusable> {
    let chain = Pem::parse(cert_pem.as_bytes());
    let first = chain.certificates().next().ok_or(Unusable::NoCertificate)?;
    let (key, public, _) = private_key(key_pem)?;
    let certificate = chain.certificates().find(|certificate| certificate.matches(&public));
    let certificate = certificate.ok_or_else(|| Unusable::Mismatch(first.subject.clone()))?;
    if !certificate.is_ca || !certificate.may_sign {
        return Err(Unusable::NotAuthority(certificate.subject.clone()));
    }
    if !(certificate.allows(Usage::Server) && certificate.allows(Usage::Client)) {
        return Err(Unusable::Restricted(certificate.subject.clone()));
    }
    // What only some releases refuse is for lint to find in the rendered files.
    if let Some(unknown) = certificate.critical_extensions.iter().find(|one| one.kind == Critical::Unknown) {
        return Err(Unusable::Extension(certificate.subject.clone(), unknown.clone()));
    }
    Ok(Pair { cert: to_pem("CERTIFICATE", certificate.der.clone()), key })
}

pub fn signing_key(key_pem: &str) -> Result<SigningKey, Unusable> {
    let (private, _, pair) = private_key(key_pem)?;
    Ok(SigningKey { public: to_pem("PUBLIC KEY", pair.subject_public_key_info()), private })
}

/// The key's own block in its own form, without the `EC PARAMETERS` or text that may surround it.
pub fn private_key(text: &str) -> Result<(String, PublicKey, KeyPair), Unusable> {
    for block in Pem::parse(text.as_bytes()).blocks {
        match block.item {
            Item::EncryptedKey => return Err(Unusable::Encrypted),
            Item::PrivateKey(public) => {
                let is_usual = |key: &PublicKey| {
                    matches!(key.algorithm, KeyAlgorithm::Rsa { .. } | KeyAlgorithm::Ecdsa { .. })
                };
                let public = public.filter(is_usual).ok_or(Unusable::Unsupported)?;
                let block =
                    text.get(block.span).and_then(|block| pem::parse(block).ok()).ok_or(Unusable::NoKey)?;
                let key = to_pem(block.tag(), block.contents());
                let pair = KeyPair::from_pem(&key).map_err(|_| Unusable::Unsupported)?;
                return Ok((key, public, pair));
            }
            _ => {}
        }
    }
    Err(Unusable::NoKey)
}
