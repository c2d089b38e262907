//! Hosts, clusters, listeners, connections, identities and grants.
