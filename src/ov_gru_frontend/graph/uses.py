"""Who reads a value. Nothing else may call `get_target_inputs`.

Its ports point to their nodes without owning them. A replaced node that only Python's garbage still holds is among
them, and reading its port crashes once the collector has run.
"""

import gc
import threading
from typing import NamedTuple

import openvino as ov

_pausing = threading.Lock()


class Use(NamedTuple):
    node: ov.Node
    operand: int


def uses_of(value: ov.Output) -> list[Use]:
    """Also by nodes that are no longer part of the model."""
    with _pausing:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return [Use(port.get_node(), port.get_index()) for port in value.get_target_inputs()]
        finally:
            if was_collecting:
                gc.enable()


def users_of(value: ov.Output) -> set[ov.Node]:
    return {use.node for use in uses_of(value)}


def redirect(uses: list[Use], source: ov.Output) -> None:
    for node, operand in uses:
        node.input(operand).replace_source_output(source)
