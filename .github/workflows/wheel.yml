name: Wheel

on:
  workflow_call:
    inputs:
      architecture:
        description: x86_64 or aarch64
        type: string
        required: true

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ubuntu-24.04
    timeout-minutes: 180 # aarch64 is tested under emulation
    env:
      ARCHITECTURE: ${{ inputs.architecture }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11" # the oldest that the package allows
      - uses: mamba-org/setup-micromamba@v3
      - run: tools/wheel "$ARCHITECTURE"
      - run: tools/test-wheel "$ARCHITECTURE"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.architecture }}
          path: dist
          if-no-files-found: error
