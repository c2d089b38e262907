//! Small helpers for the text of findings.

pub use crate::prose::list;
