name: cache/save
description: Fails, since the stand-in for restoring never misses.
inputs:
  path: {}
  key: {}
runs:
  using: node20
  main: index.js
