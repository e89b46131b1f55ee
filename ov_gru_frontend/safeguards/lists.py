"""Gives a loop's list the shape of its elements from the start. The frontend makes them 1 x ... x 1 until a write.

Otherwise the rest of each is left over after no steps. And after a call in which no size changed, the GPU device goes
on reading the list by its first shape.
"""

from collections.abc import Callable
from functools import cache

import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import nodes_of_kind
from ..graph.uses import users_of
from ..terms.arithmetic import common_size
from ..terms.emit import Emitter
from ..terms.evaluate import integers
from ..terms.lift import Lifter, given, static_shape
from ..terms.term import ONE, Integer


def shape_new_lists(graph: ov.Model) -> None:
    outer = Lifter()
    for loop in nodes_of_kind(graph, "Loop"):
        body = loop.get_function()
        parameters, results, live = body.get_parameters(), body.get_results(), set(body.get_ops())
        for port in (port for port in loop.get_input_descriptions() if hasattr(port, "body_value_index")):
            start, update = loop.input_value(port.input_index), results[port.body_value_index].input_value(0)
            readers = [
                node
                for node in users_of(parameters[port.body_parameter_index].output(0)) & live
                if node.get_type_name() != "ShapeOf"
            ]
            if update.get_node().get_type_name() != "ScatterUpdate" or [*map(ov.Node.get_type_name, readers)] != [
                "Broadcast"
            ]:
                continue
            if set(sizes := _missing_sizes(loop, start, readers[0].output(0), outer)) - {ONE}:
                shaped = ops.broadcast(start, Emitter(outer)(integers(sizes)), broadcast_spec="BIDIRECTIONAL")
                loop.input(port.input_index).replace_source_output(shaped.output(0))


def _missing_sizes(loop: ov.Node, start: ov.Output, widened: ov.Output, outer: Lifter) -> list[Integer]:
    """Those that the first step gives the list. 1 where it keeps its own, and where only that step can tell."""
    before, after = static_shape(start), static_shape(widened)
    if not before or not after or len(before) != len(after) or before == after:
        return []
    sizes, from_outside = _first_step(loop, outer)(widened).shape or [ONE] * len(after), _resolver(outer)
    return [
        (Integer(new) if new else from_outside(size) or ONE) if axis and old == 1 else ONE
        for axis, (old, new, size) in enumerate(zip(before, after, sizes, strict=True))
    ]


def _first_step(loop: ov.Node, outer: Lifter) -> Lifter:
    parameters = loop.get_function().get_parameters()
    return Lifter(
        {
            parameters[port.body_parameter_index].output(0): given(outer(loop.input_value(port.input_index)))
            for port in loop.get_input_descriptions()
            if not hasattr(port, "axis")
        }
    )


def _resolver(outer: Lifter) -> Callable[[Integer], Integer | None]:
    """Says a size of the step by those of tensors outside the loop, if it can."""

    @cache
    def resolve(size: Integer) -> Integer | None:
        if size.static is not None:
            return Integer(size.static)
        if all(symbol.term in outer.sources for symbol, _ in size.factors):
            return size
        symbol = size.summands[0][0]
        if size != Integer.of(symbol) or symbol.axis is None or symbol.term.fn is None:
            return None
        axis = symbol.axis - len(symbol.term.shape)
        sizes = [resolve(arg.shape[axis]) for arg in symbol.term.args if len(arg.shape) >= -axis]
        return None if None in sizes else common_size([size for size in sizes if size])

    return resolve
