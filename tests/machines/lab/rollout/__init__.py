"""The scenarios of `apply`, `status` and `restore`."""
