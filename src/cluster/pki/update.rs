//! Brings a key store in line with a cluster, keeping everything that still says what it must.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rayon::prelude::*;
use rcgen::PublicKeyData;
use time::OffsetDateTime;

use super::clock::{self, Moment};
use super::lost::Issuer;
use super::{Error, Request, issue};
use crate::base::Task;
use crate::base::x509::{Certificate, Pem, Pems};
use crate::cluster::keys::{
    Authority, EncryptionKey, Issued, KeyType, Keyset, Pair, SigningKey, Stage, Store, random, to_pem,
};
use crate::cluster::spec::{AutoscaledPool, Cluster, Install, OwnCa};

/// Makes a cluster's keys at one moment.
#[derive(Clone, Copy)]
pub struct KeyMaker<'a> {
    pub cluster: &'a Cluster,
    pub now: OffsetDateTime,
    pub pems: &'a Pems,
}

/// Which certificates to issue afresh although they still say what they must.
#[derive(Debug, Default)]
pub struct Renewal {
    /// Like `hosts/cp1` or `users/alice`. None means everybody.
    pub holders: BTreeSet<String>,
    pub expiring_before: Option<OffsetDateTime>,
}

impl Renewal {
    fn covers(&self, id: &str, certificate: &Certificate) -> bool {
        let is_held = |holder: &String| {
            id.strip_prefix(holder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        (self.holders.is_empty() || self.holders.iter().any(is_held))
            && self.expiring_before.is_none_or(|deadline| certificate.not_after < deadline)
    }
}

impl KeyMaker<'_> {
    /// A store with the CAs and the cluster-wide keys, and no leaves yet.
    pub fn new_store(self) -> Result<Store, Error> {
        let _task = Task::new("Making the CAs");
        let authorities = Authority::ALL.par_iter().map(|authority| self.new_authority(*authority));
        let (authorities, service_account) =
            rayon::join(|| authorities.collect::<Result<Vec<_>, _>>(), || self.new_signing_key());
        let mut store = Store::blank()?;
        for (authority, pair) in Authority::ALL.into_iter().zip(authorities?) {
            *store.authority_mut(authority) = Keyset::new(pair);
        }
        store.service_account = Keyset::new(service_account?);
        // Starting in the clear lets a cluster that upgrades to encryption turn it on by a rotation.
        let encrypts = self.cluster.kubernetes.encrypts_secrets();
        store.encryption =
            Keyset::new(if encrypts { new_encryption_key()? } else { EncryptionKey::identity() });
        Ok(store)
    }

    pub(super) fn new_authority(self, authority: Authority) -> Result<Pair, Error> {
        let pki = &self.cluster.pki;
        match pki.own.get(&authority) {
            None => issue::authority(authority, pki.key, self.now, pki.ca_lifetime),
            Some(OwnCa::Whole(pair)) => match pair.certificate() {
                Some(ca) if clock::is_well_before(self.now, ca.not_before) || ca.not_after <= self.now => {
                    let [from, to, now] = [ca.not_before, ca.not_after, self.now].map(Moment);
                    Err(Error::OwnCaOutOfDate { authority, from, to, now })
                }
                _ => Ok(pair.clone()),
            },
            Some(OwnCa::CertificateOnly { key_path, .. }) => {
                Err(Error::OwnKeyMissing { authority, path: key_path.clone() })
            }
        }
    }

    pub(super) fn new_signing_key(self) -> Result<SigningKey, Error> {
        let Cluster { kubernetes, install, pki, .. } = self.cluster;
        let needs_rsa = kubernetes.needs_rsa_service_account_key()
            || (*install == Install::Kubeadm && kubernetes.kubeadm_needs_rsa_service_account_key());
        let key =
            if needs_rsa && pki.key == KeyType::EcdsaP256 { KeyType::Rsa2048 } else { pki.key }.generate()?;
        let public = to_pem("PUBLIC KEY", key.subject_public_key_info());
        Ok(SigningKey { public, private: issue::private_pem(&key) })
    }

    /// Whether a certificate says what it must, and has the spec's type of key.
    pub fn suits(self, request: &Request, certificate: &Certificate) -> bool {
        request.is_met_by(certificate) && certificate.public_key.algorithm == self.cluster.pki.key.algorithm()
    }

    /// Issues what is missing, changed or to be renewed, and forgets what nobody needs. Returns how many it issued.
    pub fn update_leaves(
        self,
        store: &mut Store,
        requests: &[Request],
        renewal: Option<&Renewal>,
    ) -> Result<usize, Error> {
        let mut issuers = BTreeMap::new();
        for authority in Authority::ALL {
            let keyset = store.authority(authority);
            if self.cluster.pki.own.get(&authority).is_some_and(|own| !keyset.all().any(|pair| own.is(pair)))
            {
                return Err(Error::OwnCaDiffers(authority));
            }
            issuers.insert(authority, Issuer::new(self.cluster, authority, keyset)?);
        }
        let key_type = self.cluster.pki.key;
        let is_current = |request: &Request, issued: &Issued| {
            issuers[&request.authority].lets_stand(issued)
                && self.pems.parse(issued.cert.as_bytes()).certificates().next().is_some_and(|certificate| {
                    self.suits(request, certificate)
                        && !renewal.is_some_and(|renewal| renewal.covers(&request.id, certificate))
                })
        };
        let is_due = |request: &&Request| {
            !store.leaves.get(&request.id).is_some_and(|issued| is_current(request, issued))
        };
        let due: Vec<&Request> = requests.par_iter().filter(is_due).collect();
        if !due.is_empty() {
            clock::check(store, self.now)?;
        }
        let with_signer = |request| Ok((request, Issuer::signer_for(&issuers, request, store)?));
        let due: Vec<_> = due.into_iter().map(with_signer).collect::<Result<_, Error>>()?;
        let task = Task::counted("Issuing certificates", due.len());
        let issue = |(request, signer): (&Request, &issue::Signer)| {
            let issued = signer.issue(request, key_type, self.now)?;
            task.advance();
            Ok((request.id.clone(), issued))
        };
        // One at a time, because the time to find an RSA key varies widely.
        let fresh: Vec<_> = due.into_par_iter().with_max_len(1).map(issue).collect::<Result<_, Error>>()?;

        let needed: BTreeSet<&str> = requests.iter().map(|request| request.id.as_str()).collect();
        store.leaves.retain(|id, _| needed.contains(id.as_str()));
        let count = fresh.len();
        store.leaves.extend(fresh);
        Ok(count)
    }

    /// What the dates in a store ask of the user. A render goes ahead regardless.
    pub fn warnings(self, store: &Store) -> Vec<String> {
        let mut warnings = Vec::from_iter(clock::warning(store, self.now, self.pems));
        for authority in Authority::ALL {
            let Some(end) = store.authority(authority).active.certificate().map(|ca| ca.not_after) else {
                continue;
            };
            let (day, rotate) = (end.date(), format!("`clustergen certs rotate {authority}`"));
            // What the public files show of a store has neither keys nor salt.
            if !store.salt.is_empty()
                && store.is_lost(authority)
                && store.authority(authority).stage != Stage::TrustBoth
            {
                warnings.push(format!("The key of the {authority} is lost, so nothing can be issued or renewed from it. Replace it with {rotate}."));
            }
            if end <= self.now {
                warnings.push(format!("The {authority} expired on {day}. If this machine's clock, which says {}, is right, replace it with {rotate}.", Moment(self.now)));
            } else if end - self.now < self.cluster.pki.lifetime {
                warnings.push(format!(
                    "The {authority} expires on {day}, and no certificate outlives it. Replace it before then with {rotate}."
                ));
            }
        }
        if matches!(store.ca.stage, Stage::TrustBoth | Stage::Switch) {
            warnings.extend(self.cluster.autoscaled.iter().map(|AutoscaledPool { name, .. }| {
                format!("No rollout reaches the machines of the pool {name}. Once this stage of the ca rotation is on the hosts, run `clustergen export cloud-init --pool {name}` and replace them all, before the next stage.")
            }));
        }
        let has_expired = |issued: &Issued| {
            self.pems.parse(issued.cert.as_bytes()).certificates().any(|found| found.not_after <= self.now)
        };
        let expired = store.leaves.par_iter().filter(|(_, issued)| has_expired(issued)).count();
        if expired > 0 {
            let have = if expired == 1 { "has" } else { "have" };
            let renew = "Run `clustergen certs renew`";
            warnings.push(format!("{expired} of the certificates {have} expired. {renew}."));
        }
        warnings
    }
}

/// secretbox, because aescbc has no authentication and aesgcm must be rotated every 200,000 writes.
pub(super) fn new_encryption_key() -> Result<EncryptionKey, Error> {
    Ok(EncryptionKey {
        provider: "secretbox".into(),
        name: format!("key-{}", hex::encode(random::<4>()?)),
        secret: BASE64_STANDARD.encode(random::<32>()?),
    })
}

impl OwnCa {
    /// Whether this is the CA that `pair` holds.
    pub fn is(&self, pair: &Pair) -> bool {
        let (Self::Whole(Pair { cert: pem, .. }) | Self::CertificateOnly { pem, .. }) = self;
        let held = pair.certificate().map(|certificate| certificate.fingerprint);
        Pem::parse(pem.as_bytes()).certificates().any(|certificate| Some(certificate.fingerprint) == held)
    }
}
