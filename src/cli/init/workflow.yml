# Builds the project with each toolkit in its matrix file, and fails a pull request only on what it broke.
# It needs no GPU. A push only fills the cache, which pull requests then start from.
name: CUDA matrix

on:
  pull_request:
  push:
    branches: @BRANCHES@

permissions:
  contents: read

concurrency:
  group: cuda-matrix-${{ github.ref }}
  cancel-in-progress: true

jobs:
  matrix:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      MATRIX_FILE: @FILE@
      MATRIX_CACHE_DIR: ${{ github.workspace }}/toolchains
      MATRIX_BUILDS_DIR: ${{ github.workspace }}/compiles
      MATRIX_CACHE_LIMIT_GB: "1"
    steps:
      - uses: actions/checkout@v7
        with:
          path: head
          submodules: recursive
          persist-credentials: false
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.base.sha || github.sha }}
          path: base
          submodules: recursive
          persist-credentials: false
      - name: Install matrix
        run: pipx install cuda-matrix==@VERSION@
      - id: toolchains
        uses: actions/cache/restore@v6
        with:
          path: toolchains
          key: cuda-matrix-toolchains-@VERSION@-${{ hashFiles(format('head/{0}', env.MATRIX_FILE)) }}
          restore-keys: cuda-matrix-toolchains-@VERSION@-
      - uses: actions/cache/restore@v6
        with:
          path: compiles
          key: cuda-matrix-compiles-${{ github.sha }}
          restore-keys: cuda-matrix-compiles-

      - name: Build the base branch
        run: |
          [ -e "base/$MATRIX_FILE" ] || install -D -m 644 "head/$MATRIX_FILE" "base/$MATRIX_FILE"
          # What is broken there is not this change's, so it neither fails the job nor annotates it.
          GITHUB_ACTIONS=false matrix run "base/$MATRIX_FILE" --engine local --gpu none --out baseline || true
      - name: Build this change
        run: |
          baseline=()
          [ ! -e baseline/results.json ] || baseline=(--baseline baseline/results.json)
          code=0
          matrix run "head/$MATRIX_FILE" --engine local --gpu none --out report "${baseline[@]}" || code=$?
          if [ "$code" = 3 ] && grep -qs '"incomplete"' baseline/results.json; then
            echo "::warning title=matrix::Some cells have no verdict, as on the base branch."
            code=0
          fi
          exit "$code"

      # Saved whether or not the matrix failed.
      - if: ${{ !cancelled() && steps.toolchains.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v6
        with:
          path: toolchains
          key: ${{ steps.toolchains.outputs.cache-primary-key }}
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v6
        with:
          path: compiles
          key: cuda-matrix-compiles-${{ github.sha }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: cuda-matrix-report
          path: report
          overwrite: true
