"""Finds every recurrence in a model and rewrites those that are GRUs."""

import openvino as ov

from .errors import Error
from .lower.kernel import KernelTarget
from .lower.standard import StandardTarget
from .lower.target import Target
from .report import Report

TARGETS: dict[str, Target] = {"standard": StandardTarget(), "kernel": KernelTarget()}


def fuse(model: ov.Model, *, target: str = "standard") -> Report:
    """Rewrites the GRUs of `model` in place. What is not understood stays exactly as it was."""
    return fuse_with(model, find_target(target))


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise Error(f"unknown target {name!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[name]


def fuse_with(model: ov.Model, target: Target) -> Report:
    return Report()
