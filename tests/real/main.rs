//! Tests on real etcd and Kubernetes programs. Run them with tests/real/run.

mod harness;
mod site;
mod the_lab;
