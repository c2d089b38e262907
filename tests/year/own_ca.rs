//! CAs that the user brings.

use std::fs;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair, SigningKey,
};
use time::{Duration, OffsetDateTime};
use yasna::{Tag, models::ObjectIdentifier};

use crate::support::{Certificate, PKI, Site, assert_same, spec};

const TABLE: &str = "pki.ca = { cert = \"ca.crt\", key = \"ca.key\" }";
const P256: &[u64] = &[1, 2, 840, 10045, 3, 1, 7];

fn authority(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn ec_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn fields(der: &[u8]) -> Vec<Vec<u8>> {
    yasna::parse_der(der, |reader| reader.collect_sequence_of(|field| field.read_der())).unwrap()
}

fn sequence(fields: &[Vec<u8>]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|list| fields.iter().for_each(|field| list.next().write_der(field)))
    })
}

fn block(label: &str, der: Vec<u8>) -> String {
    pem::encode(&pem::Pem::new(label, der))
}

/// The PKCS#1 or SEC1 key inside a PKCS#8 one.
fn inner(key: &KeyPair) -> Vec<u8> {
    yasna::parse_der(&fields(key.serialized_der())[2], |reader| reader.read_bytes()).unwrap()
}

/// As `openssl ecparam -genkey` writes it.
fn sec1(key: &KeyPair) -> String {
    let curve = yasna::construct_der(|writer| writer.write_oid(&ObjectIdentifier::from_slice(P256)));
    let mut parts = fields(&inner(key));
    parts.insert(
        2,
        yasna::construct_der(|writer| {
            writer.write_tagged(Tag::context(0), |tagged| tagged.write_der(&curve))
        }),
    );
    block("EC PARAMETERS", curve) + &block("EC PRIVATE KEY", sequence(&parts))
}

fn site_with(certificate: &str, key: &str) -> Site {
    let site = Site::new(&format!("{}{TABLE}\n", spec(&["cp1"])));
    site.write("ca.crt", certificate);
    site.write("ca.key", key);
    site
}

/// Hosts trust this CA alone, and it has signed their certificates.
#[track_caller]
fn assert_in_use(site: &Site, certificate: &str) {
    let [trusted, served] =
        ["ca", "apiserver"].map(|name| Certificate::all(site.output(&format!("hosts/cp1/{PKI}/{name}.crt"))));
    assert_eq!(trusted, [Certificate::first(certificate)]);
    assert!(served[0].is_issued_by(&trusted[0]));
    assert!(Certificate::first(site.output("users/admin.crt")).is_issued_by(&trusted[0]));
    site.ok("lint rendered");
}

#[test]
fn roots_and_intermediates_work_with_keys_in_each_usual_form() {
    let (rsa, ec, root_key) = (KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap(), ec_key(), ec_key());
    let root = authority("Company").self_signed(&root_key).unwrap().pem();
    let company = Issuer::new(authority("Company"), root_key);
    let forms = [
        (&rsa, block("RSA PRIVATE KEY", inner(&rsa))),
        (&rsa, rsa.serialize_pem()),
        (&ec, sec1(&ec)),
        (&ec, ec.serialize_pem()),
    ];
    for (key, form) in forms {
        let own_root = authority("Ours").self_signed(key).unwrap().pem();
        let intermediate = authority("Ours").signed_by(key, &company).unwrap().pem();
        for (file, ours) in [(own_root.clone(), &own_root), (format!("{root}{intermediate}"), &intermediate)]
        {
            let site = site_with(&file, &form);
            site.ok("render");
            assert_in_use(&site, ours);
            let served = Certificate::all(site.output(&format!("hosts/cp1/{PKI}/apiserver.crt")));
            assert_eq!(
                served.last().unwrap().is_issued_by(&Certificate::first(&root)),
                *ours == intermediate
            );
        }
    }
}

#[test]
fn a_subject_with_two_dcs_is_kept_whole() {
    // rcgen cannot repeat a type, so the second goes in under the next number and is corrected afterwards.
    let (key, mut params) = (ec_key(), authority("Ours"));
    let types = [25, 26].map(|last| vec![0, 9, 2342, 19_200_300, 100, 1, last]);
    for (kind, value) in types.iter().zip(["test", "example"]) {
        params.distinguished_name.push(DnType::CustomDnType(kind.clone()), value);
    }
    let [dc, stand_in] = types.map(|kind| {
        hex::encode(yasna::construct_der(|writer| writer.write_oid(&ObjectIdentifier::new(kind))))
    });
    let mut parts = fields(params.self_signed(&key).unwrap().der());
    let body = hex::encode(&parts[0]).replace(&stand_in, &dc);
    assert_eq!(body.matches(&dc).count(), 4);
    parts[0] = hex::decode(body).unwrap();
    let signature = key.sign(&parts[0]).unwrap();
    parts[2] = yasna::construct_der(|writer| writer.write_bitvec_bytes(&signature, signature.len() * 8));
    let certificate = block("CERTIFICATE", sequence(&parts));

    let site = site_with(&certificate, &key.serialize_pem());
    site.ok("render");
    assert_in_use(&site, &certificate);
}

#[test]
fn what_cannot_sign_is_refused() {
    let key = ec_key();
    let changed = |change: fn(&mut CertificateParams)| {
        let mut params = authority("Ours");
        change(&mut params);
        site_with(&params.self_signed(&key).unwrap().pem(), &key.serialize_pem())
    };
    changed(|ca| ca.is_ca = IsCa::ExplicitNoCa).refuses("render", "not a CA certificate");
    changed(|ca| ca.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ServerAuth])
        .refuses("render", "restricted");
    changed(|ca| ca.not_after = OffsetDateTime::now_utc() - Duration::DAY)
        .refuses("render", "valid only from");
    changed(|ca| ca.not_before = OffsetDateTime::now_utc() + Duration::DAY)
        .refuses("render", "valid only from");
    changed(|ca| ca.key_usages = vec![rcgen::KeyUsagePurpose::DigitalSignature])
        .refuses("render", "not a CA certificate");

    let site = changed(|_| {});
    site.write("ca.key", ec_key().serialize_pem());
    site.refuses("render", "does not match");
    site.write("ca.key", block("ENCRYPTED PRIVATE KEY", vec![0; 16]));
    site.refuses("render", "passphrase");
    fs::remove_file(site.path("ca.key")).unwrap();
    site.refuses("render", "cannot find ca.key");
}

#[test]
fn a_running_cluster_moves_to_an_own_ca_by_rotation_and_needs_its_key_once() {
    let (site, key) = (Site::rendered(&["cp1"], ""), ec_key());
    let certificate = authority("Ours").self_signed(&key).unwrap().pem();
    site.write("ca.crt", &certificate);
    site.write("ca.key", key.serialize_pem());
    site.append(TABLE);
    site.refuses("render", "never replaced silently");
    site.ok("certs rotate ca");
    site.refuses("certs rotate ca --to not-started", "still names the new ca");

    fs::remove_file(site.path("ca.key")).unwrap();
    site.ok("certs rotate ca");
    site.ok("certs rotate ca");
    assert_in_use(&site, &certificate);
    let before = site.tree("");
    site.ok("render");
    assert_same(&before, &site.tree(""));
    site.refuses("certs rotate ca", "already in use");
}
