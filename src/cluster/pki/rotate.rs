//! Replaces a CA or a cluster-wide key, one stage at a time.

use super::update::new_encryption_key;
use super::{Error, KeyMaker};
use crate::cluster::keys::{Authority, Keyset, Pair, Secret, Stage, Store};

impl KeyMaker<'_> {
    /// Moves to stage `to`, or to the next one. Returns the stage reached.
    pub fn rotate(self, store: &mut Store, secret: Secret, to: Option<Stage>) -> Result<Stage, Error> {
        super::lost::check_way_back(store, secret, to)?;
        match secret {
            Secret::Authority(authority) => {
                super::clock::check(store, self.now)?;
                self.rotate_authority(store.authority_mut(authority), authority, to)
            }
            Secret::ServiceAccount => step(&mut store.service_account, secret, to, || self.new_signing_key()),
            Secret::Encryption if !self.cluster.kubernetes.encrypts_secrets() => Err(Error::NoEncryption),
            Secret::Encryption => step(&mut store.encryption, secret, to, new_encryption_key),
        }
    }

    fn rotate_authority(
        self,
        keyset: &mut Keyset<Pair>,
        authority: Authority,
        to: Option<Stage>,
    ) -> Result<Stage, Error> {
        let (secret, own) = (Secret::Authority(authority), self.cluster.pki.own.get(&authority));
        let names_active = own.is_some_and(|own| own.is(&keyset.active));
        if keyset.stage == Stage::TrustBoth && to == Some(Stage::NotStarted) && own.is_some() && !names_active
        {
            return Err(Error::OwnCaStillNamed(authority));
        }
        let new_key = || {
            if names_active { Err(Error::OwnCaUnchanged(authority)) } else { self.new_authority(authority) }
        };
        // Nothing works under an expired CA, so there is no service to keep up by trusting both first.
        let has_expired = keyset.active.certificate().is_some_and(|ca| ca.not_after <= self.now);
        if has_expired && keyset.stage.next() == Stage::TrustBoth && matches!(to, None | Some(Stage::Switch))
        {
            step(keyset, secret, None, new_key)?;
        }
        step(keyset, secret, to, new_key)
    }
}

fn step<T>(
    keyset: &mut Keyset<T>,
    secret: Secret,
    to: Option<Stage>,
    new_key: impl FnOnce() -> Result<T, Error>,
) -> Result<Stage, Error> {
    let at = keyset.stage;
    let to = to.unwrap_or(at.next());
    if keyset.step(to, new_key)? {
        return Ok(to);
    }
    if at == Stage::DropOld {
        return Err(Error::RotationOver(secret));
    }
    let next = if to > at { at.next() } else { Stage::TrustBoth };
    Err(Error::StageSkipped { secret, at, to, next })
}
