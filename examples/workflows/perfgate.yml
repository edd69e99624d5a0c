# Measures every pull request, comments where the token allows it, and records the history of main.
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
  # Apart, so that no pull request's job can write to the repository.
  record:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: read
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/perfgate@v1

  perfgate:
    if: github.event_name != 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/perfgate@v1
