#!/bin/sh
# Cargo runs this with the compiler and its arguments. Only the targets with `#[bench]` are affected.
set -eu
for word; do
  if [ "$word" = --test ]; then
    export RUSTC_BOOTSTRAP=1
    folder=$(mktemp -d)
    trap 'rm -r "$folder"' EXIT
    "$1" "${0%/*}/test.rs" --crate-name perfgate_test --crate-type rlib --edition 2021 -O --cap-lints allow -o "$folder/libperfgate_test.rlib"
    "$@" --extern "test=$folder/libperfgate_test.rlib" --allow unused_features
    exit
  fi
done
exec "$@"
