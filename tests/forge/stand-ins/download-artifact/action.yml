name: download-artifact
description: Copies artifacts out of STAND_IN_ARTIFACTS.
inputs:
  name: {}
  pattern: {}
  path: {}
  run-id: {}
  github-token: {}
runs:
  using: node20
  main: index.js
