"""What a device's name stands for, and whether this machine has it."""

import re

from ..errors import Error
from .library import core_with_plugin

_KINDS, _DISPATCHERS = ("CPU", "GPU", "NPU"), ("AUTO", "HETERO", "MULTI")


def kinds_of(device: str) -> set[str]:
    """Those that may run a model, also on another machine. Raises Error for a name that no machine has."""
    kinds = {name.partition(".")[0] for name in _named(device)} or {"CPU", "GPU"}
    if not kinds.issubset(_KINDS):
        require_device(device)
    return kinds


def has_device(device: str) -> bool:
    return _first_missing(device) is None


def require_device(device: str) -> None:
    if (name := _first_missing(device)) is not None:
        available = ", ".join(core_with_plugin().available_devices)
        raise Error(f"this machine has no device {name!r}. Choose from {available}, or install its driver.")


def _first_missing(device: str) -> str | None:
    if device == "CPU":  # spares the search, which loads every driver
        return None
    available = core_with_plugin().available_devices
    known = {*available, *(name.partition(".")[0] for name in available)}
    return next((name for name in _named(device) if name not in known and name.removesuffix(".0") not in known), None)


def _named(device: str) -> list[str]:
    return [name for name in re.split("[:,]", device) if name not in _DISPATCHERS]
