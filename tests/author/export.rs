//! `clustergen export`.
