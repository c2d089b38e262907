//! How the programs of a release behave, as lint needs to know it.
