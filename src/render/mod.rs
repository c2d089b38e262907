//! A cluster and its keys to files in memory.
