# A fault can lie between a changed file and an unchanged one, and a deleted file is passed to no
# hook. So every hook runs on every commit, over the whole tree.
- id: clustergen-lint
  name: clustergen lint
  description: Check that a cluster's files agree. Builds clustergen from source.
  entry: clustergen lint
  language: rust
  pass_filenames: false
  always_run: true
  verbose: true # Warnings do not fail the hook, and would otherwise go unseen.

- id: clustergen-lint-system
  name: clustergen lint
  description: Check that a cluster's files agree. Uses the clustergen on PATH.
  entry: clustergen lint
  language: system
  pass_filenames: false
  always_run: true
  verbose: true

- id: clustergen-render-check
  name: clustergen render --check
  description: Check that the rendered files match every spec. Builds clustergen from source.
  entry: clustergen render --check --all
  language: rust
  pass_filenames: false
  always_run: true

- id: clustergen-render-check-system
  name: clustergen render --check
  description: Check that the rendered files match every spec. Uses the clustergen on PATH.
  entry: clustergen render --check --all
  language: system
  pass_filenames: false
  always_run: true
