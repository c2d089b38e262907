//! Changes to a cluster after its first render, through the command.

mod applying;
mod clock;
mod diff;
mod etcd_versions;
mod keeping;
mod lost_store;
mod machines;
mod members;
mod nodes;
mod own_ca;
mod recovery;
mod refusals;
mod released;
mod renew;
mod revisions;
mod rotate;
mod sealed;
mod services;
mod support;
mod team;
