# Builds once, measures on four runners, and gives one verdict.
name: perfgate

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:

permissions:
  contents: read
  pull-requests: write

concurrency:
  # A label's run cancels no other: one that is cancelled on the same commit can block the merge.
  group: perfgate-${{ github.event.label && github.run_id || github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/perfgate@v1
        with:
          mode: build

  measure:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/perfgate@v1
        with:
          prebuilt: true
          shard: ${{ matrix.shard }}/4

  # Make this the required check. It fails if any shard left no report.
  verdict:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/perfgate@v1
        with:
          mode: report
