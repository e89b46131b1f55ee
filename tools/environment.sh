# Sourced by the scripts beside it: moves to the checkout, and defines `install_plugin [extras]`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export CI=true # keeps OpenVINO's telemetry off

# Builds the checkout as it is now into .venv, and activates that.
install_plugin() {
  [ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
  source .venv/bin/activate
  echo "Building the plugin into .venv. The first time takes a few minutes." >&2
  pip install --quiet --disable-pip-version-check ".${1:+[$1]}"
}
