//! The certificate with which a command uses the API. It is in no store, so no lasting key leaves the user's machine.

use time::{Duration, OffsetDateTime};

use super::issue::Signer;
use super::table::MASTERS;
use super::{Error, Request};
use crate::base::x509::Usage;
use crate::cluster::keys::{Authority, Issued, KeyType, Store};

/// Long enough for a host whose clock is somewhat ahead.
const LIFETIME: Duration = Duration::HOUR;

/// With every right, because it may have to make the bindings that others depend on.
pub fn visitor(store: &Store, who: &str, now: OffsetDateTime) -> Result<Issued, Error> {
    let request = Request {
        id: String::new(),
        authority: Authority::Cluster,
        common_name: format!("clustergen:{who}"),
        groups: [MASTERS.to_owned()].into(),
        names: [].into(),
        usages: &[Usage::Client],
        lifetime: LIFETIME,
    };
    // A lost key leaves the CA that is to replace it.
    let signer = store.ca.all().find(|pair| !pair.key.is_empty()).unwrap_or(&store.ca.active);
    Signer::new(Authority::Cluster, signer)?.issue(&request, KeyType::EcdsaP256, now)
}
