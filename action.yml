name: perfgate
description: Fail a pull request that makes benchmarks slower, and say where to look.
branding:
  icon: activity
  color: green

inputs:
  mode:
    description: "`check` measures and reports. `build` only builds, for shards. `report` merges and posts what other jobs measured."
    default: check
  baseline:
    description: The ref to compare with. By default it follows from the event.
    default: ""
  config:
    description: The config file. By default, the nearest perfgate.toml.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  args:
    description: More flags and filters for `perfgate check`, quoted as for a shell.
    default: ""
  key:
    description: Tells this gate's comment and artifacts from others in the same workflow.
    default: default
  shard:
    description: Run part I/N of the benchmarks.
    default: ""
  prebuilt:
    description: "Use the sides that a job with `mode: build` uploaded."
    default: "false"
  report-only:
    description: Report the verdict, but never fail the job for it.
    default: "false"
  comment:
    description: Keep a comment on the pull request.
    default: "true"
  upload:
    description: Upload the reports as an artifact. Turn it off on Gitea and GitHub Enterprise Server.
    default: "true"
  retention-days:
    description: How long the uploaded reports are kept.
    default: "14"
  cache:
    description: Keep builds and counts between runs, and perfgate's binary if it was compiled.
    default: "true"
  record:
    description: "On a push to the default branch, add the commit to the history. This needs `contents: write`."
    default: "true"
  history-page:
    description: After recording, write the history as a web page.
    default: "false"
  binary:
    description: A perfgate executable to use, in place of downloading one.
    default: ""
  token:
    description: For reading labels, posting the comment and pushing the history. It is kept out of the environment of builds and benchmarks.
    default: ${{ github.token }}

outputs:
  verdict:
    description: "`pass`, `fail` or `error`."
    value: ${{ steps.publish.outputs.verdict }}
  report:
    description: The path of the JSON report. The other formats are beside it.
    value: ${{ steps.publish.outputs.report }}
  benchmarks:
    description: The number of benchmarks.
    value: ${{ steps.publish.outputs.benchmarks }}
  regressed:
    description: The number with the status `regressed`.
    value: ${{ steps.publish.outputs.regressed }}
  failed:
    description: The number with the status `failed`.
    value: ${{ steps.publish.outputs.failed }}
  accepted:
    description: The number with the status `accepted`.
    value: ${{ steps.publish.outputs.accepted }}
  inconclusive:
    description: The number with the status `inconclusive`.
    value: ${{ steps.publish.outputs.inconclusive }}
  improved:
    description: The number with the status `improved`.
    value: ${{ steps.publish.outputs.improved }}
  unchanged:
    description: The number with the status `unchanged`.
    value: ${{ steps.publish.outputs.unchanged }}
  new:
    description: The number with the status `new`.
    value: ${{ steps.publish.outputs.new }}
  removed:
    description: The number with the status `removed`.
    value: ${{ steps.publish.outputs.removed }}
  history-page:
    description: The folder that holds the history's `index.html`, if one was written.
    value: ${{ steps.push.outputs.history-page }}

runs:
  using: composite
  steps:
    - name: Download perfgate and install tools
      id: tools
      shell: bash
      env:
        MODE: ${{ inputs.mode }}
        BINARY: ${{ inputs.binary }}
      run: '"$GITHUB_ACTION_PATH/.ci/action-setup" tools'

    # There is a key only if there was nothing to download.
    - name: Restore perfgate
      id: restore
      if: steps.tools.outputs.key != '' && inputs.cache == 'true'
      continue-on-error: true
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.tools.outputs.binary }}
        key: ${{ steps.tools.outputs.key }}

    - name: Build perfgate
      if: steps.tools.outputs.key != '' && steps.restore.outputs.cache-hit != 'true'
      shell: bash
      env:
        BINARY: ${{ steps.tools.outputs.binary }}
      run: '"$GITHUB_ACTION_PATH/.ci/action-setup" build'

    # Saved before any of the project's code runs. `workflow_run` may only read caches.
    - name: Save perfgate
      if: steps.tools.outputs.key != '' && inputs.cache == 'true' && steps.restore.outputs.cache-hit != 'true' && github.event_name != 'workflow_run'
      continue-on-error: true
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.tools.outputs.binary }}
        key: ${{ steps.tools.outputs.key }}

    - name: Plan
      id: plan
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PERFGATE: ${{ steps.tools.outputs.binary }}
        KEY: ${{ inputs.key }}
        PERFGATE_TOKEN: ${{ inputs.token }}
        PERFGATE_INPUT_MODE: ${{ inputs.mode }}
        PERFGATE_INPUT_BASELINE: ${{ inputs.baseline }}
        PERFGATE_INPUT_ARGS: ${{ inputs.args }}
        PERFGATE_INPUT_SHARD: ${{ inputs.shard }}
        PERFGATE_INPUT_PREBUILT: ${{ inputs.prebuilt }}
        PERFGATE_INPUT_REPORT_ONLY: ${{ inputs.report-only }}
        PERFGATE_INPUT_COMMENT: ${{ inputs.comment }}
        PERFGATE_INPUT_UPLOAD: ${{ inputs.upload }}
        PERFGATE_INPUT_RETENTION_DAYS: ${{ inputs.retention-days }}
        PERFGATE_INPUT_CACHE: ${{ inputs.cache }}
        PERFGATE_INPUT_RECORD: ${{ inputs.record }}
        PERFGATE_INPUT_HISTORY_PAGE: ${{ inputs.history-page }}
      run: '"$PERFGATE" action plan --key="$KEY"'

    - name: Download the built sides
      if: inputs.prebuilt == 'true'
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: perfgate-built.${{ inputs.key }}
        path: ${{ steps.plan.outputs.folder }}/built

    - name: Download reports
      if: inputs.mode == 'report'
      # Publishing says so if there are none.
      continue-on-error: true
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: perfgate.${{ inputs.key }}.*
        path: ${{ steps.plan.outputs.folder }}/downloads
        run-id: ${{ github.event.workflow_run.id || github.run_id }}
        github-token: ${{ github.event.workflow_run && inputs.token || '' }}

    - name: Restore builds and counts
      if: inputs.mode != 'report' && inputs.cache == 'true'
      continue-on-error: true
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.cache-folder }}/store
        key: ${{ steps.plan.outputs.cache-key }}
        restore-keys: |
          ${{ steps.plan.outputs.cache-own }}
          ${{ steps.plan.outputs.cache-inherited }}

    - name: Measure
      if: inputs.mode != 'report'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PERFGATE: ${{ steps.tools.outputs.binary }}
        PERFGATE_CACHE_DIR: ${{ steps.plan.outputs.cache-folder }}
        PERFGATE_CACHE_SIZE: ${{ steps.plan.outputs.cache-size }}
        KEY: ${{ inputs.key }}
        PERFGATE_INPUT_MODE: ${{ inputs.mode }}
        PERFGATE_INPUT_CONFIG: ${{ inputs.config }}
        PERFGATE_INPUT_ARGS: ${{ inputs.args }}
        PERFGATE_INPUT_SHARD: ${{ inputs.shard }}
        PERFGATE_INPUT_PREBUILT: ${{ inputs.prebuilt }}
        PERFGATE_INPUT_REPORT_ONLY: ${{ inputs.report-only }}
      run: 'exec "$PERFGATE" action measure --key="$KEY"'

    - name: Upload the built sides
      if: inputs.mode == 'build'
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: perfgate-built.${{ inputs.key }}
        path: ${{ steps.plan.outputs.folder }}/built
        retention-days: 1
        overwrite: true

    - name: Publish
      id: publish
      if: ${{ !cancelled() && steps.plan.outcome == 'success' && inputs.mode != 'build' }}
      shell: bash
      env:
        PERFGATE: ${{ steps.tools.outputs.binary }}
        KEY: ${{ inputs.key }}
        PERFGATE_TOKEN: ${{ inputs.token }}
        PERFGATE_INPUT_MODE: ${{ inputs.mode }}
        PERFGATE_INPUT_REPORT_ONLY: ${{ inputs.report-only }}
        PERFGATE_INPUT_COMMENT: ${{ inputs.comment }}
      run: '"$PERFGATE" action publish --key="$KEY"'

    - name: Upload reports
      id: upload
      if: ${{ !cancelled() && steps.plan.outcome == 'success' && inputs.mode == 'check' && inputs.upload == 'true' }}
      # The verdict stands. A job that merges reports fails if it misses one.
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.plan.outputs.artifact }}
        path: ${{ steps.plan.outputs.folder }}/reports
        retention-days: ${{ inputs.retention-days }}
        overwrite: true

    - name: Warn of the missing reports
      if: ${{ !cancelled() && steps.upload.outcome == 'failure' }}
      shell: bash
      run: echo "::warning title=perfgate::the reports were not uploaded, and the verdict stands; on Gitea and GitHub Enterprise Server, set the upload input to false"

    - name: Record
      if: ${{ !cancelled() && steps.plan.outputs.records == 'true' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PERFGATE: ${{ steps.tools.outputs.binary }}
        PERFGATE_CACHE_DIR: ${{ steps.plan.outputs.cache-folder }}
        PERFGATE_CACHE_SIZE: ${{ steps.plan.outputs.cache-size }}
        KEY: ${{ inputs.key }}
        PERFGATE_INPUT_CONFIG: ${{ inputs.config }}
        PERFGATE_INPUT_ARGS: ${{ inputs.args }}
        PERFGATE_INPUT_SHARD: ${{ inputs.shard }}
        PERFGATE_INPUT_PREBUILT: ${{ inputs.prebuilt }}
      run: 'exec "$PERFGATE" action record --key="$KEY"'

    - name: Push the history
      id: push
      if: ${{ !cancelled() && steps.plan.outputs.records == 'true' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PERFGATE: ${{ steps.tools.outputs.binary }}
        KEY: ${{ inputs.key }}
        PERFGATE_TOKEN: ${{ inputs.token }}
        PERFGATE_INPUT_HISTORY_PAGE: ${{ inputs.history-page }}
      run: '"$PERFGATE" action push --key="$KEY"'

    - name: Save builds and counts
      if: ${{ !cancelled() && steps.plan.outcome == 'success' && inputs.mode != 'report' && inputs.cache == 'true' }}
      continue-on-error: true
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.cache-folder }}/store
        key: ${{ steps.plan.outputs.cache-key }}

    - name: Give the verdict
      if: inputs.mode != 'build'
      shell: bash
      env:
        CODE: ${{ steps.publish.outputs.exit-code }}
      run: exit "${CODE:-2}"
