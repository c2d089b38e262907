//! The commands that read anybody's files, and what they print.

mod report;
