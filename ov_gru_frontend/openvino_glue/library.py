"""Finds the extension libraries and checks that they fit the installed OpenVINO."""

import importlib.metadata
import re
from functools import cache
from pathlib import Path

import openvino as ov

from ..errors import Error, one_of
from ..weight_formats import find_format

_LIBRARIES = {"standard": "libov_gru_frontend", "kernel": "libov_gru_kernel"}


@cache
def extension_path(target: str = "standard", weight_format: str = "f32") -> Path:
    """The library to give to `ovc --extension`, `ov.convert_model` or `Core.add_extension`.

    Each converts to its own target and weight format, and all run any kernel IR. The kernel's also put the kernel into
    standard IR as a Core reads it, which rounds nothing.
    """
    library = one_of(_LIBRARIES, target, "target")
    suffix = f"_{weight_format}" if find_format(weight_format, target).store else ""
    check_release()
    return _library_folder() / f"{library}{suffix}.so"


@cache
def check_release() -> None:
    """Raises Error unless the installed OpenVINO is the one that the plugin was built for."""
    built_for = (_library_folder() / "openvino_version.txt").read_text().strip()
    running = re.split(r"[^\d.]", ov.get_version())[0]
    if running != built_for:
        raise Error(
            f"ov-gru-frontend was built for OpenVINO {built_for}, but OpenVINO {running} is installed. "
            f"Run `pip install openvino=={built_for}`, or rebuild the plugin in its checkout with "
            "`pip install scikit-build-core cmake && pip install --no-build-isolation .`"
        )


@cache
def core_with_plugin() -> ov.Core:
    """One for the process. Each CPU device sets a signal stack, which dangles if two are freed out of order."""
    core = ov.Core()
    core.add_extension(str(extension_path()))
    return core


def _library_folder() -> Path:
    """A checkout has none of its own, and takes that of the installed package."""
    installed = importlib.metadata.distributions(name="ov-gru-frontend")
    packages = [Path(__file__).parents[1], *(Path(str(found.locate_file("ov_gru_frontend"))) for found in installed)]
    for package in packages:
        if all((package / "lib" / f"{name}.so").is_file() for name in _LIBRARIES.values()):
            return (package / "lib").resolve()
    raise Error(
        "the extension libraries have not been built. Install the package with `pip install .` in its checkout."
    )
