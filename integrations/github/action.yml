name: Tribunal
description: Checks a suite of models, and keeps their evidence so that the next run only checks it again

inputs:
  paths:
    description: Models, folders and manifests, one a line
    required: true
  options:
    description: Further arguments of `tribunal suite`, one a line
    default: ""
  shard:
    description: The part of the suite to check, as I/N
    default: 1/1
  merge:
    description: If `true`, the paths are results files or folders of them, which are merged
    default: "false"
  reports:
    description: The folder for the results, junit.xml, results.sarif, summary.md and index.html
    default: tribunal-reports

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH/../.."
        digest=$(find . -type f -not -path './.git/*' -not -path './target/*' -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "digest=${digest%% *}" >> "$GITHUB_OUTPUT"
    - id: program
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/tribunal
        key: tribunal-program-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: steps.program.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH/../.."
        cargo install --locked --path driver --root "$RUNNER_TEMP/tribunal" --target-dir "$RUNNER_TEMP/tribunal-build"
    - if: steps.program.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/tribunal
        key: ${{ steps.program.outputs.cache-primary-key }}

    - id: evidence
      if: inputs.merge != 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/tribunal-evidence
        key: tribunal-evidence-${{ github.job }}-${{ inputs.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: tribunal-evidence-${{ github.job }}-${{ inputs.shard }}-
    - shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        OPTIONS: ${{ inputs.options }}
        SHARD: ${{ inputs.shard }}
        MERGE: ${{ inputs.merge }}
        REPORTS: ${{ inputs.reports }}
      run: PATH="$RUNNER_TEMP/tribunal/bin:$PATH" "$GITHUB_ACTION_PATH/run"
    # The evidence is worth keeping when a property fails, too.
    - if: always() && steps.evidence.outputs.cache-primary-key != ''
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/tribunal-evidence
        key: ${{ steps.evidence.outputs.cache-primary-key }}
