//! TOML to a validated cluster.
