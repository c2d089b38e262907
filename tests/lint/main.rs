//! Lint, through `lint::check`: a few files go in, and the findings are held against a snapshot.

mod release;
mod support;
mod syntax;
