# shellcheck shell=bash
# Sourced by the scripts beside it: moves to the checkout, and defines their ways to install things.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export CI=true # keeps OpenVINO's telemetry off

fail() {
  echo "$0: $*" >&2
  exit 2
}

pip_install() { pip install --quiet --disable-pip-version-check "$@"; }

# build_requirement NAME: as pyproject.toml spells it.
build_requirement() { sed -n "/^requires = /s/.*\"\($1[^\"]*\)\".*/\1/p" pyproject.toml; }

# install_plugin [EXTRAS]: builds the checkout as it is now into .venv, and activates that.
install_plugin() {
  [ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
  # shellcheck source=/dev/null
  source .venv/bin/activate
  echo "Building the plugin into .venv. The first time takes a few minutes." >&2
  # An isolated build would find OpenVINO's headers in a new place each time, and so compile everything again.
  pip_install cmake ninja "$(build_requirement scikit-build-core)" "$(build_requirement openvino)"
  pip_install --no-build-isolation --config-settings build-dir=.venv/build ".${1:+[$1]}"
}

# choose_architecture [NAME]: sets `architecture`, and conda-forge's name for it in `conda_platform`.
# shellcheck disable=SC2034
choose_architecture() {
  architecture=${1:-x86_64}
  case $architecture in
    x86_64) conda_platform=linux-64 ;;
    aarch64) conda_platform=linux-aarch64 ;;
    *) fail "unknown architecture '$architecture'; choose x86_64 or aarch64" ;;
  esac
}

# conda_forge FOLDER PACKAGE...: makes a new environment.
conda_forge() {
  command -v micromamba >/dev/null || fail "micromamba is needed, and is not on the PATH"
  rm -rf "$1"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
}
