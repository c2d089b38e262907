//! An OIDC provider on the operator's test machine: HAProxy serves its two documents, and the test signs its tokens.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{CertificateParams, KeyPair, PKCS_RSA_SHA256, SigningKey};
use serde_json::{Value, json};
use x509_parser::prelude::FromDer;
use x509_parser::public_key::RSAPublicKey;

use crate::harness::Lab;

const URL: &str = "https://operator:8443";

pub struct Issuer {
    key: KeyPair,
    certificate: String,
}

impl Issuer {
    pub const CA_FILE: &str = "issuer.crt";
    /// Its users in the group `ops` may look.
    pub const SPEC: &str = "
        [apiserver.oidc]
        issuer = 'https://operator:8443'
        client_id = 'kubernetes'
        groups_claim = 'groups'
        ca = 'issuer.crt'
        [[bindings]]
        role = 'view'
        groups = ['oidc:ops']
    ";

    pub fn new() -> Self {
        let key = KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap();
        let certificate =
            CertificateParams::new(["operator".to_owned()]).unwrap().self_signed(&key).unwrap().pem();
        Self { key, certificate }
    }

    pub fn certificate(&self) -> &str {
        &self.certificate
    }

    pub fn serve(&self, lab: &Lab) {
        let (_, public) = RSAPublicKey::from_der(self.key.public_key_raw()).unwrap();
        let modulus = public.modulus.strip_prefix(&[0]).unwrap_or(public.modulus);
        let keys = json!({"keys": [{"kty": "RSA", "n": encode(modulus), "e": encode(public.exponent)}]});
        let discovery = json!({"issuer": URL, "jwks_uri": format!("{URL}/keys")});
        let config = format!(
            "frontend issuer\n mode http\n maxconn 50\n timeout client 10s\n bind :::8443 v4v6 ssl crt /lab/issuer.pem\n \
             http-request return content-type application/json string '{keys}' if {{ path /keys }}\n \
             http-request return content-type application/json string '{discovery}'\n"
        );
        lab.operator
            .write("/lab/issuer.pem", (self.certificate.clone() + &self.key.serialize_pem()).as_bytes());
        lab.operator.write("/etc/haproxy/haproxy.cfg", config.as_bytes());
        lab.operator.sh("systemctl start haproxy");
    }

    /// Every apiserver knows the holder of a token by name and group, and refuses a token meant for another client.
    pub fn signs_in(&self, lab: &Lab) {
        for api in crate::harness::Client::new(lab).apiservers() {
            let status = |path, audience| api.status(path, &["--oauth2-bearer", &self.token(audience)]);
            lab.eventually("sign-in", || match status("/api/v1/namespaces/default/pods", "kubernetes")? {
                200 => Ok(()),
                other => Err(format!("status {other}")),
            });
            assert_eq!(status("/api/v1/secrets", "kubernetes"), Ok(403));
            assert_eq!(status("/api/v1/namespaces/default/pods", "another-client"), Ok(401));
            let review = json!({"spec": {"token": self.token("kubernetes")}});
            let review = api.call("POST", "/apis/authentication.k8s.io/v1/tokenreviews", &review).unwrap();
            assert_eq!(review["status"]["user"]["username"], "oidc:ada");
        }
    }

    fn token(&self, audience: &str) -> String {
        let expiry = time::OffsetDateTime::now_utc().unix_timestamp() + 600;
        let claims = json!({"iss": URL, "aud": audience, "sub": "ada", "groups": ["ops"], "exp": expiry});
        let signed = [json!({"alg": "RS256"}), claims]
            .map(|part: Value| encode(part.to_string().as_bytes()))
            .join(".");
        format!("{signed}.{}", encode(&self.key.sign(signed.as_bytes()).unwrap()))
    }
}

fn encode(bytes: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}
