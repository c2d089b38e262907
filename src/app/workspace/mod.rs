//! Everything that touches the disk.

mod check;
mod disk;
mod exports;
mod git;
mod import_folder;
pub mod machine;
pub mod mending;
mod output;
mod privacy;
mod project;
mod proposal;
mod readme;
mod revision;
pub mod scan;
mod sources;
mod stored;

pub use check::{Staleness, check_specs};
pub use exports::ExportFolder;
pub use import_folder::ImportFolder;
pub use project::{Opened, Project};
pub use proposal::{ChangesAndSteps, KeyWork, Proposal, RenderRequest};
pub use stored::LockAndStore;
