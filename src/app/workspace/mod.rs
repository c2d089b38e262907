//! Everything that touches the disk.

mod check;
mod commit;
mod disk;
mod draft;
mod earlier;
mod exports;
mod git;
mod import_folder;
mod keyless;
pub mod machine;
pub mod mending;
mod output;
mod privacy;
mod project;
mod proposal;
mod readme;
pub mod scan;
mod sources;
mod stored;

pub use check::{Staleness, check_specs};
pub use earlier::EarlierRender;
pub use exports::ExportFolder;
pub use import_folder::ImportFolder;
pub use project::{Opened, Project};
pub use proposal::{Basis, ChangesAndSteps, KeyWork, Proposal, RenderRequest};
pub use stored::{Access, LockAndStore};
