//! `collect` and `import`, through the command. The trees start as rendered clusters, for their
//! certificates, and are then edited into what people build by hand.

mod carried;
mod collect;
mod leftovers;
mod pending;
mod refusals;
mod surroundings;
mod swap;
mod systemd;
mod tree;
mod writing;
