"""Steers the GPU device, at no cost to the CPU device, by *veiling* a sequence operation's operands.

A veil is a Pad by zeros that are spelled as a LogSoftmax of one number. The CPU device takes that apart, folds it and
drops the Pad, so it runs the same graph as without. The GPU device cannot fold it, and sees a tensor of open shape.

With its lengths veiled, the GPU device runs a node as a loop, by the rules for open shapes. Otherwise:

- It keeps a reset-after GRU for a primitive that needs static shapes and oneDNN, and fails to compile without either.
- It keeps a static LSTM for a kernel that gives NaN on NVIDIA's OpenCL.
- Its static loop of 16 steps or more gives a wrong final state, or crashes the compiler if only that is used.
"""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import all_of_kind, sources_of
from ..graph.build import dimension, squeeze
from ..graph.editing import Wiring, rewire
from ..graph.kinds import SEQUENCES
from ..graph.uses import Use


def add_veils(model: ov.Model) -> None:
    """Comes last, as nothing else sees through them."""
    uses = [use for node in all_of_kind(model, *SEQUENCES) for use in _to_veil(node) if not _is_veil(use.source)]
    rewire(model, [(use, _veiled(use.source)) for use in uses])


def drop_veils(model: ov.Model) -> Wiring:
    """Returns what would put them back."""
    uses = [Use(node, place) for node in all_of_kind(model, *SEQUENCES) for place in range(node.get_input_size())]
    return rewire(model, [(use, use.source.get_node().input_value(0)) for use in uses if _is_veil(use.source)])


def _to_veil(node: ov.Node) -> list[Use]:
    """With one row of open length, the device keeps a reset-after GRU whatever its lengths are."""
    x, lengths = node.input_value(0), Use(node, node.get_input_size() - 4)
    is_kept = node.get_attributes().get("linear_before_reset") and dimension(x, 0) == 1 and dimension(x, 1).is_dynamic
    return [Use(node, 0), lengths] if is_kept else [lengths]


def _veiled(value: ov.Output) -> ov.Output:
    rank = 3 if value.get_element_type().is_real() else 1
    zeros = ops.convert(squeeze(ops.log_softmax(np.zeros((rank, 1), np.float32), 1).output(0), 1), "i64")
    return ops.pad(value, zeros, zeros, "constant").output(0)


def _is_veil(value: ov.Output) -> bool:
    node = value.get_node()
    if node.get_type_name() != "Pad" or node.input_value(1) != node.input_value(2):
        return False
    node = sources_of(node)[1]
    while node.get_type_name() in ("Convert", "Reshape", "Squeeze"):
        node = sources_of(node)[0]
    return node.get_type_name() == "LogSoftmax" and dimension(node.output(0), node.get_attributes()["axis"]) == 1
