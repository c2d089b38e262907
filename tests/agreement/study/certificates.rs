//! Certificates that differ from the rendered ones in one respect.

use std::fs;
use std::net::IpAddr;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    PublicKeyData,
};
use regex::Regex;
use serde::Deserialize;
use time::{Duration, OffsetDateTime};
use x509_parser::prelude::{GeneralName, X509Certificate, parse_x509_certificate};

use super::change::Place;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Differences {
    /// The stem of the certificate to imitate, if not the one being replaced.
    like: Option<String>,
    /// The stem of the signer. Without one, the certificate signs itself.
    by: Option<String>,
    name: Option<String>,
    /// Empty for none.
    group: Option<String>,
    add_names: Vec<String>,
    drop_names: Vec<String>,
    usages: Option<Vec<Usage>>,
    /// First and last day, counted from today.
    days: Option<(i64, i64)>,
    same_key: bool,
    rsa: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Usage {
    Server,
    Client,
}

pub fn new_key(place: &Place, stem: &str) {
    let key = KeyPair::generate().unwrap();
    place.write(&format!("{stem}.key"), key.serialize_pem());
    place.write(&format!("{stem}.pub"), key.public_key_pem());
}

pub fn issue(place: &Place, stem: &str, with: &Differences) {
    let model = place.read(&format!("{}.crt", with.like.as_deref().unwrap_or(stem)));
    let der = pem::parse(&model).unwrap().into_contents();
    let params = imitate(&parse_x509_certificate(&der).unwrap().1, with);
    let key = match (with.same_key, with.rsa) {
        (true, _) => key_of(place, &model),
        (_, true) => KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap(),
        _ => KeyPair::generate().unwrap(),
    };
    let certificate = match with.by.as_ref().map(|signer| place.read(&format!("{signer}.crt"))) {
        Some(signer) => {
            params.signed_by(&key, &Issuer::from_ca_cert_pem(&signer, key_of(place, &signer)).unwrap())
        }
        None => params.self_signed(&key),
    };
    place.write(&format!("{stem}.crt"), certificate.unwrap().pem());
    if !with.same_key {
        place.write(&format!("{stem}.key"), key.serialize_pem());
    }
}

fn imitate(model: &X509Certificate, with: &Differences) -> CertificateParams {
    let mut names = with.add_names.clone();
    for name in model.subject_alternative_name().unwrap().iter().flat_map(|names| &names.value.general_names)
    {
        names.push(match *name {
            GeneralName::DNSName(name) => name.into(),
            GeneralName::IPAddress(&[a, b, c, d]) => IpAddr::from([a, b, c, d]).to_string(),
            GeneralName::IPAddress(bytes) => IpAddr::from(<[u8; 16]>::try_from(bytes).unwrap()).to_string(),
            _ => panic!("unexpected name {name}"),
        });
    }
    for unwanted in &with.drop_names {
        names.remove(names.iter().position(|name| name == unwanted).expect(unwanted));
    }
    let mut params = CertificateParams::new(names).unwrap();

    params.distinguished_name.remove(DnType::CommonName);
    let old_group = model.subject().iter_organization().next().map(|group| group.as_str().unwrap());
    if let Some(group) = with.group.as_deref().or(old_group).filter(|group| !group.is_empty()) {
        params.distinguished_name.push(DnType::OrganizationName, group);
    }
    let old_name = model.subject().iter_common_name().next().unwrap().as_str().unwrap();
    params.distinguished_name.push(DnType::CommonName, with.name.as_deref().unwrap_or(old_name));

    let old_usages = model.extended_key_usage().unwrap().into_iter().flat_map(|usage| {
        [usage.value.server_auth.then_some(Usage::Server), usage.value.client_auth.then_some(Usage::Client)]
    });
    for usage in with.usages.clone().unwrap_or_else(|| old_usages.flatten().collect()) {
        params.extended_key_usages.push(match usage {
            Usage::Server => ExtendedKeyUsagePurpose::ServerAuth,
            Usage::Client => ExtendedKeyUsagePurpose::ClientAuth,
        });
    }
    let (now, (first, last)) = (OffsetDateTime::now_utc(), with.days.unwrap_or((-1, 365)));
    (params.not_before, params.not_after) = (now + Duration::days(first), now + Duration::days(last));
    if model.is_ca() {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    }
    params
}

/// Looks through the whole site, since some CA keys are only in the key store.
fn key_of(place: &Place, certificate: &str) -> KeyPair {
    let der = pem::parse(certificate).unwrap().into_contents();
    let wanted = parse_x509_certificate(&der).unwrap().1.public_key().raw.to_vec();
    let block =
        Regex::new("-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+-----END [A-Z ]*PRIVATE KEY-----").unwrap();
    let files = ignore::WalkBuilder::new(place.site.path()).standard_filters(false).build();
    let text: String = files.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok()).collect();
    let mut keys = block
        .find_iter(&text)
        .filter_map(|found| KeyPair::from_pem(&found.as_str().replace("\\n", "\n")).ok());
    keys.find(|key| key.subject_public_key_info() == wanted).expect("the site holds the certificate's key")
}
