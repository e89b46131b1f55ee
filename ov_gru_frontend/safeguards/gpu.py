"""Steers the GPU device round its faults. Each node that is added reads a veil, by which it is dropped again."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import all_graphs, from_shapes_alone, nodes_of_kind
from ..graph.build import dimension, integers, scalar_like, size_of
from ..graph.editing import Wiring, insert_after, keeping_output_names, rewire
from ..graph.kinds import SEQUENCES
from ..graph.uses import Use
from ..sequences.build import is_native
from ..sequences.lengths import has_real_lengths
from ..terms.evaluate import static_elements
from ..terms.lift import Lifter
from ..terms.pool import term_pool
from .gpu_bodies import mend_branches, mend_loops, separate_inputs, separate_outputs
from .gpu_refusals import misread_on_gpu
from .gpu_steps import show_steps_in_shapes
from .veils import through, veiled
from .wide_integers import separate_wide_arithmetic

Veil = Callable[[int | tuple[int, ...]], ov.Output]


def steer_gpu(model: ov.Model) -> None:
    """Comes last, as nothing else sees through veils."""
    wiring = Wiring()
    with term_pool(), keeping_output_names(model):
        _bar(model)
        separate_wide_arithmetic(model)
        for graph in all_graphs(model):
            show_steps_in_shapes(graph)
        for graph in list(all_graphs(model)):
            lift, veil = Lifter(), cache(veiled)  # one for all, so that the CPU device still shares equal lengths
            wiring += _avoid_primitives(graph, lift, veil)
            separate_inputs(graph, lift)
            from_shapes = from_shapes_alone(graph)
            separate_outputs(graph, from_shapes)
            _write_empty_reductions(graph, from_shapes, lift, veil)
            mend_loops(graph, from_shapes)
            mend_branches(graph)
    rewire(model, wiring)


def _avoid_primitives(graph: ov.Model, lift: Lifter, veil: Veil) -> Iterator[tuple[Use, ov.Output]]:
    """Unless it sees that the lengths are full, the device runs a loop, and neither of its two primitives.

    That for a static LSTM gives NaN on NVIDIA's OpenCL. That for a reset-after GRU needs static shapes and oneDNN. It
    is also chosen for one row of open length, whatever the lengths are, so that row is hidden too.
    """
    for node in nodes_of_kind(graph, *SEQUENCES):
        x = node.input_value(0)
        if is_native(node) or not has_real_lengths(node, lift):
            steps = ops.gather(ops.shape_of(x), veil((1,)), integers(0))
            yield Use(node, node.get_input_size() - 4), ops.broadcast(steps, size_of(x, 0)).output(0)
        if node.get_attributes().get("linear_before_reset") and dimension(x, 0) == 1 and dimension(x, 1).is_dynamic:
            yield Use(node, 0), ops.tile(x, veil((1, 1, 1))).output(0)


def _bar(model: ov.Model) -> None:
    """The device cannot compile a Transpose whose order it does not see, and its error quotes the node's name."""
    for (node, operand), message in list(misread_on_gpu(model)):
        one = ops.transpose(integers([1]), veiled((0,)))
        one.set_friendly_name(message)
        node.input(operand).replace_source_output(through(node.input_value(operand), one.output(0)))


def _write_empty_reductions(graph: ov.Model, on_the_host: set[ov.Node], lift: Lifter, veil: Veil) -> None:
    """The device leaves the result of the call before. This cure costs the CPU device a few small nodes."""
    for node in nodes_of_kind(graph, "ReduceLogicalAnd", "ReduceLogicalOr", "ReduceSum"):
        x, axes = node.input_value(0), static_elements(lift(node.input_value(1))) or []
        if node not in on_the_host and any(dimension(x, axis).is_dynamic for axis in axes):
            insert_after(node.output(0), partial(_or_neutral, veil=veil))


def _or_neutral(reduced: ov.Output, veil: Veil) -> ov.Output:
    """The device has no Select of booleans."""
    node = reduced.get_node()
    least = ops.reduce_min(ops.shape_of(node.input_value(0)), integers(0))
    match node.get_type_name():
        case "ReduceLogicalAnd":
            return ops.logical_or(reduced, ops.less(least, veil(1))).output(0)
        case "ReduceLogicalOr":
            return ops.logical_and(reduced, ops.less(veil(0), least)).output(0)
    return ops.select(ops.less(veil(0), least), reduced, scalar_like(0, reduced)).output(0)
