name: cache/restore
description: Always hits, with the file that STAND_IN_CACHED names.
inputs:
  path: {}
  key: {}
runs:
  using: node20
  main: index.js
