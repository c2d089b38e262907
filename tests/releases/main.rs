//! The release data in `profiles/`: that it is well formed, and that it answers as the real programs do.

mod answers;
mod boundaries;
mod tables;
