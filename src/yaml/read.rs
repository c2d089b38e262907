//! YAML to a tree whose nodes remember where they were written.
