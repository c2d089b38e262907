//! How strictly the programs of a release read their flags and files.

use super::questions::questions;

questions! {
    Kubernetes in "startup.toml":
    /// Every program but the kubelet takes `--secure_port` for an unknown flag.
    refuses_underscores,
    /// Every program but the kubelet exits on a word that is neither a flag nor empty.
    refuses_arguments,
    /// The kubelet exits on a word that is not a flag, even an empty one.
    kubelet_refuses_arguments,
    /// `--runtime-config=api/all` needs `=true` or `=false`.
    api_sets_need_a_value,
    /// An unknown or repeated field stops the scheduler.
    scheduler_config_is_strict,
    /// An unknown or repeated field of an EncryptionConfiguration stops the apiserver.
    encryption_config_is_strict,
}
