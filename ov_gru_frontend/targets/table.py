"""The targets, by the names that users give."""

from ..errors import Error
from ..weight_formats import find_format
from .kernel import KernelTarget
from .standard import StandardTarget
from .target import Target

TARGETS: dict[str, Target] = {"standard": StandardTarget(), "kernel": KernelTarget()}


def find_target(name: str, weight_format: str = "f32") -> Target:
    if name not in TARGETS:
        raise Error(f"unknown target {name!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[name].storing(find_format(weight_format, name))
