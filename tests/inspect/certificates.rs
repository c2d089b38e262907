//! `certs list`

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, date_time_ymd};

use crate::embedded::gzip_base64;
use crate::folder::Folder;

/// A certificate that ends on the first day of `month` in 2030.
fn certificate(name: &str, month: u8) -> String {
    let mut params = CertificateParams::new(["a.example.test".to_owned(), "192.0.2.1".to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_after = date_time_ymd(2030, month, 1);
    if name.ends_with("ca") {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    }
    params.self_signed(&KeyPair::generate().unwrap()).unwrap().pem()
}

fn tree() -> Folder {
    let ca = certificate("ca", 12);
    let [ca_data, user_data] = [&ca, &certificate("admin\x1b", 1)].map(|pem| BASE64_STANDARD.encode(pem));
    let packed = gzip_base64(certificate("peer", 4).as_bytes());
    Folder::new(&[
        ("cp1/etc/kubernetes/pki/bundle.crt", &(certificate("apiserver", 3) + &ca).replace('\n', "\r\n")),
        ("cp1/etc/ssl/roots.crt", &certificate("public-ca", 1).repeat(30)),
        (
            "users/admin.conf",
            &format!("certificate-authority-data: {ca_data}\nclient-certificate-data: {user_data}\n"),
        ),
        ("map.yaml", &format!("data:\n  a: |\n    {}", certificate("indented", 5).replace('\n', "\n    "))),
        (
            "user-data",
            &format!(
                "#cloud-config\nwrite_files: [{{path: /etc/etcd/a, encoding: gz+b64, content: {packed}}}]"
            ),
        ),
        ("cut.crt", &ca[..100]),
    ])
}

#[test]
fn lists_each_certificate_once_by_expiry() {
    let run = tree().run("certs list --at 2030-02-15");
    assert_eq!(run.code, 0);
    insta::assert_snapshot!(run.out + &run.err);
}

#[test]
fn a_deadline_sets_the_exit_code() {
    let tree = tree();
    let code = |within| tree.run(&format!("certs list cp1 --at 2030-02-15 --expires-within {within}")).code;
    assert_eq!(["13d", "2w", "1y", "30", "99999999999d"].map(code), [0, 1, 1, 2, 2]);
    let due = tree.json("certs list --at 2030-02-15T12:00:00Z --expires-within 30d");
    let [expired, soon] = &due["certificates"].as_array().unwrap()[..] else { panic!("{due}") };
    assert_eq!((&expired["expired"], &expired["locations"][0]["line"]), (&true.into(), &2.into()));
    assert_eq!(
        (&soon["not_after"], &soon["names"][1]),
        (&"2030-03-01T00:00:00Z".into(), &"192.0.2.1".into())
    );
}
