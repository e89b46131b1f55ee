name: Commit

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Tests and linters
        run: .ci/run

  wheel:
    runs-on: ubuntu-22.04 # the wheel needs a glibc as new as its builder's
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10" # the oldest that the package allows
      - name: Build the sdist, and the wheel from it
        run: pipx run build
      - name: Load the installed library outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          pip install "$GITHUB_WORKSPACE"/dist/*.whl
          python -c "import openvino, sys; openvino.Core().add_extension(sys.argv[1])" "$(ov-gru path)"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error
