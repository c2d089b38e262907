//! Reads certificates and keys, and verifies them as Go does.
