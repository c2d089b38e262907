//! The commands that read anybody's files, and what they print.

mod embedded;
mod report;
