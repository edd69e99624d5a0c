# perfgate gates itself.
name: perfgate

on:
  pull_request:
    # A label can accept a regression, so a change of labels runs the gate again.
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

concurrency:
  # A label's run cancels no other: one that is cancelled on the same commit can block the merge.
  group: perfgate-${{ github.event.label && github.run_id || github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  perfgate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - uses: ./
        with:
          config: tests/benchmarks/perfgate.toml
          record: false
