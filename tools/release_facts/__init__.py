"""Measures real Kubernetes and etcd programs and records what they accept in profiles/."""
