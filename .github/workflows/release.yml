# Releases the version in Cargo.toml. It makes the tag itself, since that commit holds the checksums.
name: release

on:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: release

env:
  HOME_URL: ${{ github.server_url }}/${{ github.repository }}

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Check that cargo binstall will find the release
        run: |
          grep -qxF "repository = \"$HOME_URL\"" Cargo.toml ||
            echo "::warning::cargo binstall needs repository = \"$HOME_URL\" in Cargo.toml"
      - run: .ci/release build "$HOME_URL"
      - name: Measure on an old C library, and start on another
        run: |
          inside() { docker run --rm --volume "$PWD/target/static:/release:ro" "$1" sh -ec "$2"; }
          inside almalinux:8 'dnf install --assumeyes --quiet git-core valgrind; /release/perfgate doctor'
          inside alpine:3 '/release/perfgate --version'
      - run: .ci/install-tools && target/static/perfgate doctor
      - run: .ci/release pack target/static/perfgate dist
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.os }}
          path: dist
          retention-days: 1

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: dist
          merge-multiple: true
      - run: .ci/release stamp "$HOME_URL" dist
      - run: gh release create "$(.ci/release version)" --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
      # Last, so that no workflow gets this commit before its binaries are there.
      - run: .ci/release promote
