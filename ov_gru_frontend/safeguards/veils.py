"""Steers the GPU device, at no cost to the CPU device, by *veiling* constants in a sequence operation's operands.

A veil adds the LogSoftmax of one number, which is 0. The CPU device takes that apart and folds it, and then runs the
same graph as without. The GPU device does not, so it cannot tell that the lengths are full, and runs a loop. Otherwise:

- it keeps a reset-after GRU for a primitive that needs static shapes and oneDNN, and fails to compile without either;
- it keeps a static LSTM for a kernel that gives NaN on NVIDIA's OpenCL.

On its way the 0 has seven axes, which only the newer of the GPU device's two ways to build a graph has room for. In the older, a
static loop of 16 steps or more gives a wrong final state, or crashes the compiler if only that state is used.
"""

from collections.abc import Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import all_graphs, all_of_kind, nodes_of_kind
from ..graph.build import dimension, integers, size_of
from ..graph.editing import Wiring, rewire
from ..graph.kinds import SEQUENCES
from ..graph.uses import Use
from ..sequences.build import Layer, full_lengths
from ..sequences.lengths import has_real_lengths
from ..terms.lift import Lifter
from ..terms.pool import term_pool

# From an operand back to its veil: each node's type, and which of its inputs leads on.
_TO_THE_VEIL = tuple((kind, 0) for kind in ("Add", "Reshape", "Convert", "Reshape", "LogSoftmax"))
_FROM_LENGTHS, _FROM_ROWS = (("Broadcast", 0), ("Gather", 1), *_TO_THE_VEIL), (("Tile", 1), *_TO_THE_VEIL)


def add_veils(model: ov.Model) -> None:
    """Comes last, as nothing else sees through them."""
    wiring = Wiring()
    with term_pool():
        for graph in all_graphs(model):
            lift = Lifter()
            for node in nodes_of_kind(graph, *SEQUENCES):
                is_native = Layer(node.get_type_name(), node.get_attributes(), ()).is_native
                if not _is_veiled(_lengths(node).source, _FROM_LENGTHS) and (
                    is_native or not has_real_lengths(node, lift)
                ):
                    wiring += _veils(node)
    rewire(model, wiring)


def drop_veils(model: ov.Model) -> Wiring:
    """Returns what would put them back."""
    wiring = Wiring()
    for node in all_of_kind(model, *SEQUENCES):
        x = node.input_value(0)
        if _is_veiled(x, _FROM_ROWS):
            wiring.append((Use(node, 0), x := x.get_node().input_value(0)))
        if _is_veiled(_lengths(node).source, _FROM_LENGTHS):
            wiring.append((_lengths(node), full_lengths(x)))
    return rewire(model, wiring)


def _lengths(node: ov.Node) -> Use:
    return Use(node, node.get_input_size() - 4)


def _veils(node: ov.Node) -> Wiring:
    x = node.input_value(0)
    steps = ops.gather(ops.shape_of(x), _veiled([1]), integers(0))
    wiring = [(_lengths(node), ops.broadcast(steps, size_of(x, 0)).output(0))]
    # The device keeps such a GRU for its primitive whatever the lengths are, so it must not see the one row either.
    if node.get_attributes().get("linear_before_reset") and dimension(x, 0) == 1 and dimension(x, 1).is_dynamic:
        wiring.append((Use(node, 0), ops.tile(x, _veiled([1, 1, 1])).output(0)))
    return wiring


def _veiled(values: Sequence[int]) -> ov.Node:
    zero = ops.reshape(ops.log_softmax(np.zeros(1, np.float32), 0), integers([1] * 7), False)
    return ops.add(ops.reshape(ops.convert(zero, "i64"), integers([1]), False), integers(values))


def _is_veiled(value: ov.Output, path: Sequence[tuple[str, int]]) -> bool:
    for kind, operand in path:
        if value.get_node().get_type_name() != kind:
            return False
        value = value.get_node().input_value(operand)
    return True
