//! Everything that reaches a host. It all goes through the user's own `ssh`.

mod api;
mod failure;
mod files;
mod fleet;
mod lease;
mod look;
mod rollout;
mod session;
mod snapshot;
mod step;

pub use failure::Failure;
pub use fleet::Fleet;
pub use look::look;
pub use rollout::{Event, Pace, Rollout};
pub use snapshot::SnapshotFile;
