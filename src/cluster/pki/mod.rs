//! Which certificates a cluster needs, and how they are issued, renewed and rotated.

pub mod clock;
mod issue;
mod lost;
mod merge;
mod rotate;
mod table;
mod update;
mod visitor;

use clock::Moment;
pub use issue::BACKDATE;
pub use table::{ADMIN_GROUP, Holder, Leaf, Request, requests};
pub use update::{KeyMaker, Renewal};
pub use visitor::visitor;

use crate::cluster::keys::{Authority, Secret, Stage};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("could not make a key or certificate: {0}")]
    Crypto(#[from] rcgen::Error),
    #[error("the key store's {0} is damaged; restore the store from its backup")]
    Damaged(Authority),
    #[error(
        "this needs the key of the {authority} for {need}, and that key was lost with the key store; take back the change that needs it, or take a host whose keys were not recovered out of the spec; then replace the CA with `clustergen certs rotate {authority}`, up to `switch`"
    )]
    KeyLost { authority: Authority, need: String },
    #[error(
        "the old {0} key was lost with the key store, so its rotation cannot go back; go on with `--to drop-old`"
    )]
    OldKeyLost(Secret),
    #[error(
        "the {authority} has expired and can sign nothing: it ended on {end}, and this machine's clock says {now}; if the clock is right, replace it with `clustergen certs rotate {authority}` before any other change"
    )]
    Expired { authority: Authority, end: Moment, now: Moment },
    #[error(
        "this machine's clock says {now}, but the {authority} begins on {start}, so what it issued now could not be used; set the clock. If it is right, that CA was made under a clock ahead: take its rotation back, or, for a cluster that never ran, delete the lock, the key store and the rendered files"
    )]
    ClockBehind { authority: Authority, start: Moment, now: Moment },
    #[error("this machine's clock says {0}, so a CA would end after the year 9999; set the clock")]
    ClockAhead(Moment),
    #[error(
        "cannot find {path}, the key of the {authority} that the spec names; it is needed once, to put it in the key store"
    )]
    OwnKeyMissing { authority: Authority, path: String },
    #[error(
        "the spec names a {0} that is not this cluster's, and a CA is never replaced silently; to move to it, run `clustergen certs rotate {0}`"
    )]
    OwnCaDiffers(Authority),
    #[error(
        "the spec names the {0} that is already in use; name the new one there, or remove the table to have one made"
    )]
    OwnCaUnchanged(Authority),
    #[error(
        "the {secret} rotation is at `{at}`, and hosts cannot go from there to `{to}` in one step; use `--to {next}` first, and roll that out"
    )]
    StageSkipped { secret: Secret, at: Stage, to: Stage, next: Stage },
    #[error(
        "the {authority} that the spec names is valid only from {from} to {to}, and this machine's clock says {now}; name one that is valid now, or set the clock"
    )]
    OwnCaOutOfDate { authority: Authority, from: Moment, to: Moment, now: Moment },
    #[error(
        "the spec still names the new {0}; name the old one there, or remove the table, to take the rotation back"
    )]
    OwnCaStillNamed(Authority),
    #[error(
        "the {0} rotation is over and its old key is gone, so it cannot go back; `--to trust-both` begins another"
    )]
    RotationOver(Secret),
    #[error("Kubernetes before 1.7 does not encrypt secrets, so there is no encryption key to rotate")]
    NoEncryption,
}
