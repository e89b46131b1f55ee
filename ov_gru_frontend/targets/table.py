"""The targets, by the names that users give."""

from ..errors import Error
from .kernel import KernelTarget
from .standard import StandardTarget
from .target import Target

TARGETS: dict[str, Target] = {"standard": StandardTarget(), "kernel": KernelTarget()}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise Error(f"unknown target {name!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[name]
