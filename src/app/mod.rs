//! The commands, and all that touches the world: disk, git, clock and terminal.

pub mod cli;
pub mod remote;
pub mod report;
pub mod rules;
pub mod settings;
pub mod workspace;
