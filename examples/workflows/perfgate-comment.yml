# Comments on pull requests from forks, whose own token is read-only.
# It must be on the default branch. It checks out and runs nothing of the pull request.
name: perfgate comment

on:
  workflow_run:
    workflows: [perfgate]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

concurrency:
  group: perfgate-comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.conclusion != 'cancelled' &&
      github.event.workflow_run.conclusion != 'action_required'
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/perfgate@v1
        with:
          mode: report
