//! Makes keys and signs certificates.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyIdMethod, KeyPair, KeyUsagePurpose, PublicKeyData, SanType, SignatureAlgorithm, SigningKey,
};
use time::{Duration, OffsetDateTime};
use x509_parser::extensions::ParsedExtension;
use yasna::models::ObjectIdentifier;

use super::clock::{self, Moment};
use super::{Error, Request};
use crate::base::x509::{Certificate, Usage};
use crate::cluster::keys::{Authority, Issued, KeyType, Pair, random, to_pem};
use crate::cluster::spec::Address;

/// Certificates start this much early, for hosts whose clocks lag.
pub const BACKDATE: Duration = Duration::HOUR;

pub fn private_pem(key: &KeyPair) -> String {
    to_pem("PRIVATE KEY", key.serialized_der())
}

pub fn authority(
    authority: Authority,
    key: KeyType,
    now: OffsetDateTime,
    lifetime: Duration,
) -> Result<Pair, Error> {
    let key = key.generate()?;
    let mut params = dated(now, now.checked_add(lifetime).ok_or(Error::ClockAhead(Moment(now)))?)?;
    params.distinguished_name.push(DnType::CommonName, authority.common_name());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages =
        vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(Pair { cert: to_pem("CERTIFICATE", params.self_signed(&key)?.der().as_ref()), key: private_pem(&key) })
}

fn dated(now: OffsetDateTime, not_after: OffsetDateTime) -> Result<CertificateParams, Error> {
    let mut serial = random::<16>()?;
    serial[0] = serial[0] & 0x3f | 0x40;
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.serial_number = Some(serial.to_vec().into());
    (params.not_before, params.not_after) = (now - BACKDATE, not_after);
    Ok(params)
}

/// A CA, ready to sign.
pub struct Signer {
    pub fingerprint: String,
    authority: Authority,
    certificate: Arc<Certificate>,
    key: KeyPair,
    key_id: Option<Vec<u8>>,
    /// An intermediate follows the serving certificates that it signs, for clients that trust only its root.
    chain: String,
}

impl Signer {
    pub fn new(authority: Authority, pair: &Pair) -> Result<Self, Error> {
        if pair.key.is_empty() {
            return Err(Error::KeyLost { authority, need: "a new certificate".into() });
        }
        let certificate = pair.certificate().ok_or(Error::Damaged(authority))?;
        let (_, parsed) =
            x509_parser::parse_x509_certificate(&certificate.der).map_err(|_| Error::Damaged(authority))?;
        let key_id = parsed.iter_extensions().find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0.to_vec()),
            _ => None,
        });
        let key = KeyPair::from_pem(&pair.key).map_err(|_| Error::Damaged(authority))?;
        let chain =
            if certificate.subject_der == certificate.issuer_der { String::new() } else { pair.cert.clone() };
        let fingerprint = certificate.fingerprint.to_string();
        Ok(Self { fingerprint, authority, certificate, key, key_id, chain })
    }

    pub fn issue(&self, request: &Request, key_type: KeyType, now: OffsetDateTime) -> Result<Issued, Error> {
        let mut params = dated(now, self.end_of(request, now)?)?;
        // Stands in for the real subject, and keeps rcgen from marking the SANs critical.
        params.distinguished_name.push(DnType::CommonName, "");
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = self.key_id.is_some();
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        if key_type != KeyType::EcdsaP256 {
            params.key_usages.push(KeyUsagePurpose::KeyEncipherment);
        }
        params.extended_key_usages = (request.usages.iter())
            .map(|usage| match usage {
                Usage::Server => ExtendedKeyUsagePurpose::ServerAuth,
                Usage::Client => ExtendedKeyUsagePurpose::ClientAuth,
            })
            .collect();
        for name in &request.names {
            params.subject_alt_names.push(match name {
                Address::Name(name) => SanType::DnsName(name.as_str().try_into()?),
                Address::Ip(ip) => SanType::IpAddress(*ip),
            });
        }

        let key = key_type.generate()?;
        let mut issuer = CertificateParams::default();
        issuer.key_identifier_method = KeyIdMethod::PreSpecified(self.key_id.clone().unwrap_or_default());
        let draft = params.signed_by(&key, &Issuer::new(issuer, Unsigned(&self.key)))?;
        let mut cert = to_pem("CERTIFICATE", self.sign_with_exact_names(draft.der(), &subject(request))?);
        if request.usages.contains(&Usage::Server) {
            cert.push_str(&self.chain);
        }
        Ok(Issued { issuer: self.fingerprint.clone(), cert, key: private_pem(&key) })
    }

    /// When a certificate issued `now` ends. It must share some time with its CA, and never outlives it.
    fn end_of(&self, request: &Request, now: OffsetDateTime) -> Result<OffsetDateTime, Error> {
        let (authority, ca) = (self.authority, &self.certificate);
        let (start, end) = (ca.not_before, ca.not_after);
        if end <= now {
            return Err(Error::Expired { authority, end: Moment(end), now: Moment(now) });
        }
        let wanted = now.saturating_add(request.lifetime);
        if wanted <= start || clock::is_well_before(now, start) {
            return Err(Error::ClockBehind { authority, start: Moment(start), now: Moment(now) });
        }
        Ok(wanted.min(end))
    }

    /// rcgen keeps a name's parts in a map, which would lose a user's second group and a company CA's
    /// second `DC`. So both names are put into its draft byte for byte, and only then is it signed.
    fn sign_with_exact_names(&self, draft: &[u8], subject: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        let fields = |der: &[u8]| {
            yasna::parse_der(der, |reader| reader.collect_sequence_of(|field| field.read_der()))
                .map_err(|_| rcgen::Error::CouldNotParseCertificate)
        };
        let mut body = fields(fields(draft)?.first().ok_or(rcgen::Error::CouldNotParseCertificate)?)?;
        let [_version, _serial, algorithm, issuer_field, _validity, subject_field, ..] = body.as_mut_slice()
        else {
            return Err(rcgen::Error::CouldNotParseCertificate);
        };
        issuer_field.clone_from(&self.certificate.subject_der);
        subject.clone_into(subject_field);
        let algorithm = algorithm.clone();
        let body = yasna::construct_der(|writer| {
            writer.write_sequence(|list| body.iter().for_each(|field| list.next().write_der(field)))
        });
        let signature = self.key.sign(&body)?;
        Ok(yasna::construct_der(|writer| {
            writer.write_sequence(|list| {
                list.next().write_der(&body);
                list.next().write_der(&algorithm);
                list.next().write_bitvec_bytes(&signature, signature.len() * 8);
            });
        }))
    }
}

/// One `O` for each group, then the `CN`.
fn subject(request: &Request) -> Vec<u8> {
    const ORGANIZATION: &[u64] = &[2, 5, 4, 10];
    const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
    let parts =
        request.groups.iter().map(|group| (ORGANIZATION, group)).chain([(COMMON_NAME, &request.common_name)]);
    yasna::construct_der(|writer| {
        writer.write_sequence(|name| {
            for (kind, text) in parts {
                name.next().write_set(|set| {
                    set.next().write_sequence(|attribute| {
                        attribute.next().write_oid(&ObjectIdentifier::from_slice(kind));
                        attribute.next().write_utf8_string(text);
                    });
                });
            }
        });
    })
}

/// A CA's key that leaves the signature of a draft empty.
struct Unsigned<'a>(&'a KeyPair);

impl PublicKeyData for Unsigned<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.0.der_bytes()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.0.algorithm()
    }
}

impl SigningKey for Unsigned<'_> {
    fn sign(&self, _: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        Ok(Vec::new())
    }
}
