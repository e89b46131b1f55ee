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
      software:
        description: Whether the device is the software GPU
        type: boolean
        default: false
      precisions:
        description: Those of each job, as JSON. One job for all would outlast its limit.
        type: string
        default: '["FP32", "FP16 BF16"]'

permissions:
  contents: read

jobs:
  matrix:
    runs-on: ${{ fromJSON(inputs.runner) }}
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        precisions: ${{ fromJSON(inputs.precisions) }}
    env:
      PRECISIONS: ${{ matrix.precisions }}
      DEVICE: ${{ inputs.device }}
      STARTER: ${{ inputs.software && 'tools/software-gpu' || 'env' }}
      WORKERS: ${{ inputs.software && 'logical' || '2' }} # in software, each compiles its kernels on one core
      TEST_SEED: ${{ github.run_number }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
        if: inputs.software
      - name: Install
        run: python -m venv .venv && .venv/bin/pip install ".[test]"
      - name: Run the layer tests in each way of deploying
        run: |
          read -ra precisions <<< "$PRECISIONS"
          "$STARTER" .venv/bin/python tools/device_matrix.py --require "$DEVICE" --devices "$DEVICE" \
            --precisions "${precisions[@]}" --timeout 8400 -- --nightly -n "$WORKERS"
      - name: Show the table
        if: ${{ !cancelled() && hashFiles('build/matrix/matrix.md') != '' }}
        run: cat build/matrix/matrix.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: matrix-${{ inputs.software && 'software-' || '' }}${{ inputs.device }}-${{ matrix.precisions }}
          path: build/matrix
