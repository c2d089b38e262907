//! Everything that touches the disk.

mod check;
mod disk;
mod exports;
mod output;
mod project;
mod proposal;
pub mod scan;
mod vault;

pub use check::{Staleness, check_specs};
pub use exports::write_export;
pub use project::{Opened, Project};
pub use proposal::{Job, KeyWork, Proposal, Report};
pub use vault::Vault;
