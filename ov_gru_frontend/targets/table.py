"""The targets, by the names that users give."""

from ..errors import one_of
from ..weight_formats import find_format
from .kernel import KernelTarget
from .standard import StandardTarget
from .target import Target

TARGETS: dict[str, Target] = {"standard": StandardTarget(), "kernel": KernelTarget()}


def find_target(name: str, weight_format: str = "f32") -> Target:
    return one_of(TARGETS, name, "target").storing(find_format(weight_format, name))
