//! Everything that reaches a host. It all goes through the user's own `ssh`.

mod api;
mod execution;
mod failure;
mod files;
mod fleet;
mod folder;
mod lease;
mod look;
mod session;
mod snapshot;
mod step;

pub use execution::{Event, Execution, Pace};
pub use failure::Failure;
pub use fleet::Fleet;
pub use folder::Folder;
pub use look::look;
pub use snapshot::SnapshotFile;
