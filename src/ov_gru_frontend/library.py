"""Finds the extension library and checks that it fits the installed OpenVINO."""

import ctypes
import re
import sys
from functools import cache
from pathlib import Path

import openvino as ov

from .errors import Error

_LIBRARY = "libov_gru_frontend.so"


@cache
def extension_path() -> Path:
    """The library to give to `ovc --extension`, `ov.convert_model` or `Core.add_extension`."""
    folder = _library_folder()
    _check_release(built_for=(folder / "openvino_version.txt").read_text().strip())
    # The library's RPATH finds this one only where both packages share one site-packages.
    for frontend in (Path(ov.__file__).parent / "libs").glob("libopenvino_tensorflow_frontend.so*"):
        ctypes.CDLL(str(frontend))
    return folder / _LIBRARY


def _library_folder() -> Path:
    # An editable install spreads the package over two folders.
    for root in sys.modules[__name__.rpartition(".")[0]].__path__:
        if Path(root, "lib", _LIBRARY).is_file():
            return Path(root, "lib").resolve()
    raise Error(f"{_LIBRARY} has not been built. Install the package with `pip install .` in its checkout.")


def _check_release(built_for: str) -> None:
    running = re.split(r"[^\d.]", ov.get_version())[0]
    if running != built_for:
        raise Error(
            f"ov-gru-frontend was built for OpenVINO {built_for}, but OpenVINO {running} is installed. "
            f"Run `pip install openvino=={built_for}`, or rebuild the plugin in its checkout with "
            "`pip install scikit-build-core && pip install --no-build-isolation .`"
        )
