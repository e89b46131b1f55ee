name: Device matrix

on:
  workflow_call:
    inputs:
      device:
        description: CPU, GPU or NPU
        type: string
        required: true
      runner:
        description: The job's runs-on, as JSON
        type: string
        required: true

permissions:
  contents: read

jobs:
  matrix:
    runs-on: ${{ fromJSON(inputs.runner) }}
    timeout-minutes: 240
    env:
      DEVICE: ${{ inputs.device }}
      TEST_SEED: ${{ github.run_number }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        run: python -m venv .venv && .venv/bin/pip install ".[test]"
      - name: Run the layer tests in each precision
        run: .venv/bin/python tools/device_matrix.py --devices "$DEVICE" --require "$DEVICE" -- --nightly -n 2
      - name: Show the table
        if: ${{ !cancelled() && hashFiles('build/matrix/matrix.md') != '' }}
        run: cat build/matrix/matrix.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: matrix-${{ inputs.device }}
          path: build/matrix
