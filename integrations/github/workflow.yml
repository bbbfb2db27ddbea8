# Copy this to .github/workflows/, and set the variable TRIBUNAL_REPOSITORY to Tribunal's OWNER/NAME.
name: Verify

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.TRIBUNAL_REPOSITORY }}
          path: .tribunal
      - uses: ./.tribunal/integrations/github
        with:
          paths: models
          shard: ${{ matrix.shard }}/3
          options: --model-timeout=120
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.shard }}
          path: tribunal-reports/*.jsonl
          overwrite: true

  report:
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    permissions:
      actions: read
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.TRIBUNAL_REPOSITORY }}
          path: .tribunal
      - uses: actions/download-artifact@v5
        with:
          pattern: results-*
          path: ${{ runner.temp }}/shards
      - uses: ./.tribunal/integrations/github
        with:
          paths: ${{ runner.temp }}/shards
          merge: "true"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: tribunal-reports
          overwrite: true
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: tribunal-reports/results.sarif
