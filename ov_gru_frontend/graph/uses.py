"""Who reads a value. Nothing else may call `get_target_inputs`.

Its ports point to their nodes without owning them. A replaced node that only Python's garbage still holds is among
them: reading its port crashes once the collector has run, and NNCF fails on it if the collector has not.
"""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import openvino as ov

_pausing = threading.RLock()


class Use(NamedTuple):
    node: ov.Node
    operand: int

    @property
    def source(self) -> ov.Output:
        return self.node.input_value(self.operand)


def uses_of(value: ov.Output) -> list[Use]:
    """Also by nodes that are no longer part of the model."""
    with _collector_paused():
        return [Use(port.get_node(), port.get_index()) for port in value.get_target_inputs()]


def users_of(value: ov.Output) -> set[ov.Node]:
    return {use.node for use in uses_of(value)}


def redirect(uses: list[Use], source: ov.Output) -> None:
    for node, operand in uses:
        node.input(operand).replace_source_output(source)


@contextmanager
def leaving_no_garbage() -> Iterator[None]:
    """Decorates a function that reads or replaces nodes. Its garbage stays young, and so is cheap to collect."""
    with _collector_paused():
        yield
        gc.collect(0)


@contextmanager
def _collector_paused() -> Iterator[None]:
    with _pausing:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_collecting:
                gc.enable()
