//! What a release needs in its bootstrap files.

use super::questions::questions;

questions! {
    Kubernetes in "bootstrap.toml":
    /// The apiserver has the Node authorizer and the NodeRestriction plugin.
    has_node_authorizer,
}
