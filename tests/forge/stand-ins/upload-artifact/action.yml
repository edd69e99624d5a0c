name: upload-artifact
description: Copies a folder into STAND_IN_ARTIFACTS.
inputs:
  name: {}
  path: {}
  retention-days: {}
  overwrite: {}
runs:
  using: node20
  main: index.js
