name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  TEST_SEED: ${{ github.run_number }} # new weights and inputs each night

jobs:
  all-tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    env:
      TEST_TARGET: standard;kernel
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: tools/test --nightly --ignore tests/generated

  generated:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: tools/test tests/generated -m nightly

  sanitizers:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: python -m venv .venv && .venv/bin/pip install ".[test]"
      - run: tools/sanitize

  cpu:
    uses: ./.github/workflows/matrix.yml
    with:
      device: CPU
      runner: '"ubuntu-24.04"'

  # A job that no runner can take would wait for a day, so a repository variable must switch each of these on.
  gpu:
    if: vars.HAS_GPU_RUNNER == 'true'
    uses: ./.github/workflows/matrix.yml
    with:
      device: GPU
      runner: '["self-hosted", "linux", "intel-gpu"]'

  npu:
    if: vars.HAS_NPU_RUNNER == 'true'
    uses: ./.github/workflows/matrix.yml
    with:
      device: NPU
      runner: '["self-hosted", "linux", "intel-npu"]'

  earlier-openvino:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        openvino: ["2026.4.1", "2026.3.1"] # the two minor releases before the one in pyproject.toml
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Build against OpenVINO ${{ matrix.openvino }}
        run: |
          pip install openvino==${{ matrix.openvino }} scikit-build-core
          pip install --no-build-isolation ".[test]"
      - run: pytest -n auto tests/layer_tests
        env:
          TEST_TARGET: standard;kernel
