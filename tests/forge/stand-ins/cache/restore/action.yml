name: cache/restore
description: Gives the binary that STAND_IN_CACHED names, or a saved folder by prefix, whichever branch saved it.
inputs:
  path: {}
  key: {}
  restore-keys: {}
runs:
  using: node20
  main: index.js
