"""Finds the extension libraries and checks that they fit the installed OpenVINO."""

import ctypes
import importlib.metadata
import re
from functools import cache
from pathlib import Path

import openvino as ov

from ..errors import Error

_LIBRARIES = {"standard": "libov_gru_frontend.so", "kernel": "libov_gru_kernel.so"}


@cache
def extension_path(target: str = "standard") -> Path:
    """The library to give to `ovc --extension`, `ov.convert_model` or `Core.add_extension`.

    Each converts to its own target, and both run kernel IR. The kernel's also puts the kernel into standard IR as a
    Core reads it.
    """
    if target not in _LIBRARIES:
        raise Error(f"unknown target {target!r}; choose from {', '.join(_LIBRARIES)}")
    check_release()
    # The library's RPATH finds this one only where both packages share one site-packages.
    for frontend in (Path(ov.__file__).parent / "libs").glob("libopenvino_tensorflow_frontend.so*"):
        ctypes.CDLL(str(frontend))
    return _library_folder() / _LIBRARIES[target]


@cache
def check_release() -> None:
    """Raises Error unless the installed OpenVINO is the one that the plugin was built for."""
    built_for = (_library_folder() / "openvino_version.txt").read_text().strip()
    running = re.split(r"[^\d.]", ov.get_version())[0]
    if running != built_for:
        raise Error(
            f"ov-gru-frontend was built for OpenVINO {built_for}, but OpenVINO {running} is installed. "
            f"Run `pip install openvino=={built_for}`, or rebuild the plugin in its checkout with "
            "`pip install scikit-build-core && pip install --no-build-isolation .`"
        )


def core_with_plugin() -> ov.Core:
    core = ov.Core()
    core.add_extension(str(extension_path()))
    return core


def _library_folder() -> Path:
    """A checkout has none of its own, and takes that of the installed package."""
    installed = importlib.metadata.distributions(name="ov-gru-frontend")
    packages = [Path(__file__).parents[1], *(Path(str(found.locate_file("ov_gru_frontend"))) for found in installed)]
    for package in packages:
        if all((package / "lib" / name).is_file() for name in _LIBRARIES.values()):
            return (package / "lib").resolve()
    raise Error(
        "the extension libraries have not been built. Install the package with `pip install .` in its checkout."
    )
