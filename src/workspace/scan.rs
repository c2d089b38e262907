//! Reads the files under the paths given to lint.
