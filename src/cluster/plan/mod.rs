//! Old files against new: what changed, and the typed steps that get from one to the other.

pub mod action;
mod changes;
mod facts;
mod install;
mod kubeadm;
mod marks;
mod members;
mod objects;
mod order;
mod restore;
mod retire;
mod rollout;
mod rotation;
mod shell;
mod static_pods;
mod step;
mod swap;
mod text;
mod units;

pub use changes::{FileChange, Kind, changes, unified_diff};
pub use facts::{Facts, Health, Need, STORED_CONFIG, ServiceFacts};
pub use install::install;
pub use marks::{Marking, without_value};
pub use order::Order;
pub use restore::{Snapshot, restore};
pub use rollout::{Change, rollout, unknown_render};
pub use shell::RESTORED_SNAPSHOT;
use step::Steps;
pub use step::{Download, Printed, Site, Step, WHOLE_HOST, commands, printed};
pub use swap::swap;
pub use text::{markdown, outline, text};
pub use units::{health, rotated_certificate};
