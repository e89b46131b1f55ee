"""Steers the GPU device round its faults in an If and in a Loop."""

from functools import partial

import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import branch_body, changing_variables, from_shapes_alone, nodes_of_kind, sources_of
from ..graph.build import dimension
from ..graph.editing import insert_after
from ..graph.kinds import CONVOLUTIONS, LOOPS, SEQUENCES
from ..graph.uses import users_of
from ..graph.walk import reachable
from ..terms.lift import Lifter
from .device import MAY_VANISH, NEVER_UNROLLED, held, loops_on_gpu
from .veils import copied, of_open_shape, through, veiled, veiled_one

_MAY_BE_IDLE = MAY_VANISH | {"Convert", "Parameter", "Result"}
_NEVER_PASS_ON = CONVOLUTIONS | LOOPS | SEQUENCES | {"MatMul", "ShapeOf"}


def separate_inputs(graph: ov.Model, lift: Lifter) -> None:
    """An If loses the second of two equal inputs, and misreads one that lies in a larger tensor, as a Split's parts do.

    The device decides on both as it compiles, so an If gets a copy of each input. A loop gets only those that it needs.
    """
    ports = [port for node in nodes_of_kind(graph, "If") for port in node.inputs()[1:]]
    if loops := nodes_of_kind(graph, *LOOPS, *SEQUENCES):
        misleading = _misleading_to_loops(graph)
        ports += [port for loop in loops for port in loop.inputs() if port.get_source_output() in misleading]
    for port in ports:
        value = port.get_source_output()
        if value.get_element_type() != ov.Type.string and not lift(value).is_constant:
            port.replace_source_output(copied(value))


def _misleading_to_loops(graph: ov.Model) -> set[ov.Output]:
    """A loop finds an input by the node that makes it, and so mixes up that node's outputs, or the sides of an If.

    The device may drop nearly any node in between, the more so after a `model.reshape`.
    """
    values: set[ov.Output] = set()
    for node in graph.get_ordered_ops():
        kind = node.get_type_name()
        if kind == "If" or (kind not in _NEVER_PASS_ON and not values.isdisjoint(node.input_values())):
            values.update(node.outputs())
        elif kind not in ("Split", "VariadicSplit"):  # whose parts are nodes of their own there
            values.update(node.outputs()[1:])
    return values


def separate_outputs(graph: ov.Model, from_shapes: set[ov.Node]) -> None:
    """The device gets a static output wrong that comes straight from a loop. A reshape may yet make one static.

    The loop goes on writing to the first call's tensor, and that of a sequence's final state is never written. A short
    sequence is unrolled into a Concat instead, and a call waits only for its last part.
    """

    def is_at_risk(value: ov.Output) -> bool:
        node = value.get_node()
        kind, sources = node.get_type_name(), node.input_values()
        if kind in SEQUENCES:
            risky = ov.Dimension(NEVER_UNROLLED, -1) if value.get_index() else ov.Dimension(2, NEVER_UNROLLED - 1)
            return bool(risky.compatible(dimension(sources[0], 1)))
        if kind == "Select" and sources[0].get_node() in from_shapes:
            return any(map(is_at_risk, sources[1:]))
        return kind in LOOPS or (kind in MAY_VANISH and is_at_risk(sources[0]))

    for result in graph.get_results():
        if is_at_risk(value := result.input_value(0)) and value.get_element_type() != ov.Type.string:
            result.input(0).replace_source_output(copied(value))


def mend_loops(graph: ov.Model, from_shapes: set[ov.Node]) -> None:
    """A static loop swaps its variables' buffers and loses track of them. One open input makes it copy instead.

    Each loop gets one, as a reshape may yet make it static.
    """
    for loop in filter(_has_no_strings, loops_on_gpu(graph)):
        _read_variables_twice(loop)
        fed = [value for value in loop.input_values() if value.get_node() not in from_shapes]
        smallest = sorted(fed, key=lambda value: value.get_partial_shape().rank.get_min_length())[:1]
        opened = ops.broadcast(loop.input_value(1), veiled_one([*map(of_open_shape, smallest)]))
        loop.input(1).replace_source_output(opened.output(0))


def _read_variables_twice(loop: ov.Node) -> None:
    """A variable with one reader shares its memory with its update, so the loop's condition becomes a second reader.

    Otherwise it is misread if the first step widens it, or if the update need not wait for the reader.
    """
    body, variables = loop.get_function(), []
    computing = {node for node in body.get_ops() if node.get_type_name() != "ShapeOf"}
    for parameter, update in changing_variables(loop).items():
        variable = parameter.output(0)
        readers = users_of(variable) & computing
        if len(readers) == 1:
            awaited = reachable([update], sources_of)
            shape = variable.get_partial_shape()
            if shape.rank.is_static and readers.isdisjoint(awaited):
                variables.append(of_open_shape(variable))
            elif shape.rank.is_static and shape.is_dynamic:
                variables.append(variable)
    if variables:
        read_in_each_step(loop, variables)


def read_in_each_step(loop: ov.Node, values: list[ov.Output]) -> None:
    condition = loop.get_function().get_results()[loop.get_special_body_ports()[1]]
    condition.input(0).replace_source_output(through(condition.input_value(0), veiled_one(values)))


def mend_branches(graph: ov.Model) -> None:
    for node in filter(_has_no_strings, nodes_of_kind(graph, "If")):
        for side in (0, 1) if node.get_output_size() > 1 else ():
            _name_results_in_order(node, side)
            _keep_busy(node, side)
        # What follows reads the side that the first call took, unless a Slice comes between. Open results have one.
        for output in node.outputs():
            if output.get_partial_shape().is_static:
                insert_after(output, partial(through, one=veiled((1,))))


def _name_results_in_order(node: ov.Node, side: int) -> None:
    """The device gives the outputs their shapes in the order of those names."""
    results = branch_body(node, side).get_results()
    for port in node.get_output_descriptions(side):
        results[port.body_value_index].set_friendly_name(f"result_{port.output_index:06}")


def _keep_busy(node: ov.Node, side: int) -> None:
    """The device skips a side in which it finds nothing to compute, and then mixes up its results."""
    body, condition = branch_body(node, side), node.input_value(0)
    if any(inner.get_type_name() not in _MAY_BE_IDLE for inner in set(body.get_ops()) - from_shapes_alone(body)):
        return
    flag = ops.parameter(condition.get_partial_shape(), condition.get_element_type())
    body.add_parameters([flag])
    node.set_input(condition, *((None, flag) if side else (flag, None)))
    result = body.get_results()[0]
    result.input(0).replace_source_output(held(result.input_value(0), flag.output(0)))


def _has_no_strings(node: ov.Node) -> bool:
    """The GPU device has none, and a Slice of them crashes the CPU device."""
    return all(port.get_element_type() != ov.Type.string for port in (*node.inputs(), *node.outputs()))
