"""Steers the GPU device, at no cost to the CPU device, by *veiling* constants around a sequence operation.

A veil adds the LogSoftmax of one number, which is 0. The CPU device takes that apart and folds it, drops the nodes that
then do nothing, and runs the same graph as without. The GPU device keeps a LogSoftmax whole, and learns nothing.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import all_graphs, all_of_kind, nodes_of_kind, sources_of
from ..graph.build import dimension, integers, size_of
from ..graph.editing import Wiring, rewire
from ..graph.kinds import SEQUENCES
from ..graph.uses import Use, uses_of
from ..sequences.build import is_native
from ..sequences.lengths import has_real_lengths
from ..terms.lift import Lifter
from ..terms.pool import term_pool

_Veiling = Callable[..., ov.Node]  # from integers to their vector, veiled
_VEIL = ("Add", "Reshape", "Convert", "Reshape", "LogSoftmax")  # each is the first operand of the one before


def add_veils(model: ov.Model) -> None:
    """Comes last, as nothing else sees through them."""
    wiring = Wiring()
    with term_pool():
        for graph in all_graphs(model):
            lift, veiled = Lifter(), cache(_veiled)  # so that equal lengths stay shared
            for node in nodes_of_kind(graph, *SEQUENCES):
                if not _has_veiled_lengths(node) and (is_native(node) or not has_real_lengths(node, lift)):
                    wiring += _veil_lengths(node, veiled) + _veil_one_row(node, veiled)
    rewire(model, wiring)


def drop_veils(model: ov.Model) -> Wiring:
    """Returns what would put them back."""
    wiring = Wiring()
    for node in filter(_reads_a_veil, all_of_kind(model, "Gather", "Tile")):
        value, veil = node.input_value(0), sources_of(node)[1]
        if value.get_node().get_type_name() == "ShapeOf":
            wiring.append((Use(node, 1), veil.input_value(1)))
        else:
            wiring += [(use, value) for use in uses_of(node.output(0))]
    return rewire(model, wiring)


def _veil_lengths(node: ov.Node, veiled: _Veiling) -> Wiring:
    """Unless it sees that they are full, the device runs a loop, and none of its two primitives.

    That for a reset-after GRU needs static shapes and oneDNN. That for a static LSTM gives NaN on NVIDIA's OpenCL.
    """
    x = node.input_value(0)
    steps = ops.gather(ops.shape_of(x), veiled(1), integers(0))
    return [(Use(node, node.get_input_size() - 4), ops.broadcast(steps, size_of(x, 0)).output(0))]


def _veil_one_row(node: ov.Node, veiled: _Veiling) -> Wiring:
    """A reset-after GRU over one row of open length goes to the primitive whatever its lengths are."""
    x = node.input_value(0)
    if node.get_attributes().get("linear_before_reset") and dimension(x, 0) == 1 and dimension(x, 1).is_dynamic:
        return [(Use(node, 0), ops.tile(x, veiled(1, 1, 1)).output(0))]
    return []


def _veiled(*values: int) -> ov.Node:
    """The 0 has seven axes on its way, which makes the device build the whole graph by its newer method.

    By the older, a static loop of 16 steps or more gives a wrong final state, or crashes if only that is used.
    """
    zero = ops.reshape(ops.log_softmax(np.zeros(1, np.float32), 0), integers([1] * 7), False)
    return ops.add(ops.reshape(ops.convert(zero, "i64"), integers([1]), False), integers(values))


def _has_veiled_lengths(node: ov.Node) -> bool:
    return any(map(_reads_a_veil, sources_of(sources_of(node)[-4])))


def _reads_a_veil(node: ov.Node) -> bool:
    source = sources_of(node)[1:]
    for kind in _VEIL:
        if not source or source[0].get_type_name() != kind:
            return False
        source = sources_of(source[0])
    return True
