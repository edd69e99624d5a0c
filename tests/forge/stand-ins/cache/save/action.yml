name: cache/save
description: Keeps a folder under its key. Saving the binary fails, since restoring it never misses.
inputs:
  path: {}
  key: {}
runs:
  using: node20
  main: index.js
