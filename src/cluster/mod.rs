//! A spec ► keys and lock ► files ► the steps that roll them out.

pub mod export;
pub mod keys;
pub mod live;
pub mod lock;
mod named;
pub mod origin;
pub mod pki;
pub mod plan;
pub mod readme;
pub mod recover;
pub mod render;
pub mod spec;
pub mod supply;
pub mod templates;
