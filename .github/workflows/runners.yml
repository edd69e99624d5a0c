# Runs the Action as this commit has it on each kind of runner. It must fail a slow change.
name: runners

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: runners-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  action:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: x86-64, os: ubuntu-latest, image: "" }
          - { name: arm64, os: ubuntu-24.04-arm, image: "" }
          - { name: container, os: ubuntu-latest, image: "rust:1-bookworm" }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      # Base comes from the event, and is fetched into a clone of depth 1.
      - name: Pass the example as it is
        uses: ./
        with:
          working-directory: examples/c
          args: --measure-all --threshold time=off
          key: ${{ matrix.name }}-same
          comment: false
          record: false
      - name: Slow it down
        run: sed -i 's/-O2/-O0/' examples/c/Makefile
      - name: Fail the slow example
        id: slow
        continue-on-error: true
        uses: ./
        with:
          working-directory: examples/c
          args: --threshold time=off
          key: ${{ matrix.name }}-slow
          comment: false
          record: false
      - name: Check that it failed for the regression
        env:
          RESULT: ${{ steps.slow.outcome }} ${{ steps.slow.outputs.verdict }}
        run: test "$RESULT" = "failure fail"
