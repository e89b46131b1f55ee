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
      TEST_REQUIRE_GPU: "1"
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: tools/test --nightly --ignore tests/generated

  generated:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: tools/test tests/generated -m nightly

  sanitizers:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        run: python -m venv .venv && .venv/bin/pip install ".[test]"
      - run: tools/sanitize --nightly

  cpu:
    uses: ./.github/workflows/matrix.yml
    with:
      device: CPU
      runner: '"ubuntu-24.04"'

  software-gpu:
    uses: ./.github/workflows/matrix.yml
    with:
      device: GPU
      software: true
      runner: '"ubuntu-24.04"'
      precisions: '["FP32"]' # it has no other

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
      precisions: '["FP16"]' # it has no other

  aarch64:
    uses: ./.github/workflows/wheel.yml
    with:
      architecture: aarch64

  # The hook rests on private parts of OpenVINO, so the release to fear is the next.
  newest-openvino:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      TEST_TARGET: standard;kernel
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install the newest OpenVINO, pre-releases included
        run: python -m venv .venv && .venv/bin/pip install --pre --no-deps openvino
        env:
          PIP_EXTRA_INDEX_URL: ${{ vars.OPENVINO_NIGHTLY_INDEX }}
      - name: Build against it, and test
        run: |
          source .venv/bin/activate
          pip install scikit-build-core cmake
          pip install --no-build-isolation ".[test]"
          ov-gru --version
          pytest -n auto --nightly tests/test_hook*.py tests/safeguards
          pytest -n auto tests/release tests/layer_tests
