//! The commands that work from a spec, through the binary.

mod autoscaled;
mod bad_specs;
mod content;
mod export;
#[path = "../inspect/folder.rs"]
mod folder;
mod formats;
mod golden;
mod include;
mod init;
mod limits;
mod origins;
mod pool_settings;
mod pools;
mod promises;
mod properties;
mod readme;
mod schema;
mod shell;
mod site;
