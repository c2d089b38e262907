//! One module per file form.

pub mod embedded;
