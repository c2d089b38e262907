//! Values to YAML that Kubernetes reads back unchanged.
