//! What a release needs while a running cluster changes.

use super::questions::questions;

questions! {
    Kubernetes in "rollout.toml":
    /// Apiservers add their CAs to the map that aggregated APIs read, where older ones overwrote it at their start.
    merges_aggregation_cas,
    has_eviction_v1,
}
