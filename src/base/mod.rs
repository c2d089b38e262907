//! What every layer needs, and what knows no cluster: text with positions, findings, formats.

pub mod digest;
pub mod duration;
pub mod files;
pub mod finding;
pub mod fix;
pub mod json;
pub mod memo;
pub mod message;
pub mod paths;
pub mod progress;
pub mod prose;
pub mod quote;
pub mod refusal;
pub mod secrets;
pub mod text;
pub mod toml_size;
pub mod version;
pub mod x509;
pub mod yaml;

pub use files::{File, FileSet, Place};
pub use finding::{Finding, Location, Rule, Severity, Unchecked};
pub use fix::{Change, Fix};
pub use memo::Memo;
pub use progress::Task;
pub use refusal::{Refusal, refuse};
pub use yaml::read::Node;
