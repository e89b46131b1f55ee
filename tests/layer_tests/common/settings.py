"""What the TEST_* environment variables choose, and what each precision means on a device."""

import os
from functools import cache

import openvino as ov
import pytest

import ov_gru_frontend

TOLERANCES = {"FP32": 1e-4, "FP16": 5e-2, "BF16": 5e-2}
TARGETS = ("standard", "kernel", "library")  # the last is standard IR, read with the kernel's library
SHAPES = ("declared", "batch_1")


@cache
def plain_core():
    """A Core without the plugin: standard IR must not need it."""
    return ov.Core()


def converted_for(target):
    """The target that the converter is given."""
    return "standard" if target == "library" else target


@cache
def core_for(target):
    """The Core that reads and runs a target's IR."""
    if target == "standard":
        return plain_core()
    core = ov.Core()
    core.add_extension(str(ov_gru_frontend.extension_path(target="kernel" if target == "library" else "standard")))
    return core


def has_gpu():
    return any(name.startswith("GPU") for name in plain_core().available_devices)


def devices():
    return _listed("TEST_DEVICE") or ["CPU", *["GPU"] * has_gpu()]


def precisions():
    return _listed("TEST_PRECISION", allowed=TOLERANCES) or ["FP32"]


def targets():
    return _listed("TEST_TARGET", allowed=TARGETS) or ["standard"]


def shapes():
    chosen, *more = _listed("TEST_SHAPES", allowed=SHAPES) or ["declared"]
    if more:  # a test that cannot take one of them would count for both
        raise pytest.UsageError("TEST_SHAPES takes one value")
    return chosen


def base_seed():
    return os.environ.get("TEST_SEED") or "0"


def device_config(device, precision):
    """Always names the arithmetic, as a device's default depends on the hardware."""
    if precision == "FP16" and device == "CPU":  # few processors compute in f16, so only the weights are rounded
        return {"INFERENCE_PRECISION_HINT": "f32"}
    return {"INFERENCE_PRECISION_HINT": {"FP32": "f32", "FP16": "f16", "BF16": "bf16"}[precision]}


def _listed(variable, allowed=None):
    values = [value.strip() for value in os.environ.get(variable, "").split(";") if value.strip()]
    for value in values:
        if allowed and value not in allowed:
            raise pytest.UsageError(f"{variable} holds {value!r}; choose from {';'.join(allowed)}")
    return list(dict.fromkeys(values))
