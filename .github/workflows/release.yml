name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v6
      - name: The tag is the package's version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml

  wheels:
    needs: version
    strategy:
      matrix:
        architecture: [x86_64, aarch64]
    uses: ./.github/workflows/wheel.yml
    with:
      architecture: ${{ matrix.architecture }}

  attach:
    needs: wheels
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v8
      - name: Attach the wheels and the sdist to the release
        run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" --clobber x86_64/*.whl aarch64/*.whl x86_64/*.tar.gz
