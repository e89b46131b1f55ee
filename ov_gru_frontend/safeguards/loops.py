"""The faults in a loop that stays one: those of the CPU device, unless another is named."""

from collections.abc import Iterator
from functools import partial

import openvino as ov
import openvino.opset13 as ops

from ..errors import Error
from ..graph.bodies import all_graphs, changing_variables, merged_inputs, nodes_of_kind, sources_of
from ..graph.build import BEYOND_ANY_SIZE, integers, scalar_like, up_to
from ..graph.editing import insert_after, set_apart, tied
from ..graph.kinds import LAYOUT, LOOPS
from ..graph.names import loop_name
from ..graph.uses import users_of
from ..graph.walk import reachable
from ..terms.evaluate import uniform
from ..terms.lift import Lifter, static_shape
from ..terms.pool import term_pool
from .loop_starts import BLANK

_IN_PLACE = LAYOUT | {"Convert", "Identity", "Split", "VariadicSplit"}  # whose result may be their operand's memory


def bypass_idle_loops(graph: ov.Model) -> None:
    """A static loop of 0 steps crashes the GPU device."""
    lift = Lifter()
    for loop in nodes_of_kind(graph, "Loop"):
        is_idle = any(limit.is_constant and uniform(limit) == 0 for limit in map(lift, loop.input_values()[:2]))
        for port in loop.get_output_descriptions() if is_idle else ():
            output, merged = loop.output(port.output_index), merged_inputs(loop, port.body_value_index)
            row = static_shape(loop.get_function().get_results()[port.body_value_index].input_value(0))
            if hasattr(port, "axis") and row:
                shape = [0 if axis == port.axis % len(row) else size or 0 for axis, size in enumerate(row)]
                output.replace(ops.broadcast(scalar_like(0, output), integers(shape)).output(0))
            elif len(merged) == 1 and not hasattr(port, "axis"):
                output.replace(set_apart(loop.input_value(merged[0].input_index)))


def guard_skipped_loops(graph: ov.Model) -> None:
    """After no steps, the outputs of the steps and the variables that no step reads are those of the request before."""
    for loop, port in list(_outputs_of_skippable_loops(graph)):
        output, entered = loop.output(port.output_index), loop.input_value(1)
        merged, parameters = merged_inputs(loop, port.body_value_index), loop.get_function().get_parameters()
        if hasattr(port, "axis"):
            insert_after(output, partial(_steps_or_none, entered, axis=port.axis))
        elif len(merged) == 1 and not users_of(parameters[merged[0].body_parameter_index].output(0)):
            insert_after(output, partial(_last_or_start, entered, start=loop.input_value(merged[0].input_index)))


def refuse_forgotten_starts(model: ov.Model) -> None:
    """Of IR that was converted without the plugin. A list's only element has its own axis, and starts as 0."""
    with term_pool():
        for loop, port in (pair for graph in all_graphs(model) for pair in _outputs_of_skippable_loops(graph)):
            shape = loop.get_output_partial_shape(port.output_index)
            has_start = hasattr(port, "axis") or len(merged_inputs(loop, port.body_value_index)) == 1
            if not has_start and shape.rank.is_static and list(shape)[:1] != [1]:
                raise Error(
                    f"{loop_name(loop)!r} has lost the start of a variable, so that result is wrong when the loop "
                    "runs no step. Convert the TensorFlow model with the plugin."
                )


def _outputs_of_skippable_loops(graph: ov.Model) -> Iterator[tuple[ov.Node, ov.Node]]:
    """Those that are used and have no guard, with their descriptions."""
    live, lift = set(graph.get_ops()), Lifter()
    for loop in nodes_of_kind(graph, "Loop"):
        entered = loop.input_value(1)
        for port in loop.get_output_descriptions() if uniform(lift(entered)) != 1 else ():
            users = users_of(loop.output(port.output_index)) & live
            if not all(_is_a_guard(user, entered) for user in users):
                yield loop, port


def _is_a_guard(node: ov.Node, entered: ov.Output) -> bool:
    if node.get_type_name() == "Slice":
        stop = node.input_value(2).get_node()
        return bool(stop.get_type_name() == "Select" and stop.input_value(0) == entered)
    return bool(node.get_type_name() in ("If", "Select") and node.input_value(0) == entered)


def _steps_or_none(entered: ov.Output, steps: ov.Output, axis: int) -> ov.Output:
    stop = ops.select(entered, integers([BEYOND_ANY_SIZE]), integers([0]))
    return up_to(steps, stop.output(0), axis)


def _last_or_start(entered: ov.Output, last: ov.Output, start: ov.Output) -> ov.Output:
    if BLANK in start.get_node().get_rt_info():
        return ops.select(entered, last, scalar_like(0, last)).output(0)
    is_number = last.get_element_type() != ov.Type.boolean  # the device cannot compile a Select of a loop's flags
    if is_number and last.get_partial_shape().is_static and last.get_partial_shape() == start.get_partial_shape():
        return ops.select(entered, last, start).output(0)
    branch = ops.if_op(entered)  # Select would need the shape that the loop has not given
    parameters = [ops.parameter(value.get_partial_shape(), value.get_element_type()) for value in (last, start)]
    results = [ops.result(parameter) for parameter in parameters]
    branch.set_then_body(ov.Model(results[:1], parameters[:1]))
    branch.set_else_body(ov.Model(results[1:], parameters[1:]))
    branch.set_input(last, parameters[0], None)
    branch.set_input(start, None, parameters[1])
    return branch.set_output(*results)


def copy_shifted_variables(graph: ov.Model) -> None:
    """Variables are updated one by one. One that takes another's old value would get its new one."""
    for loop in nodes_of_kind(graph, *LOOPS):
        changing = changing_variables(loop)
        for result in changing.values():
            source = sources_of(result)[0]
            while source.get_type_name() in _IN_PLACE:
                source = sources_of(source)[0]
            if source in changing:
                result.input(0).replace_source_output(set_apart(result.input_value(0)))


def settle_unused_variables(graph: ov.Model) -> None:
    """OpenVINO lets a variable change its shape only if the loop's output for it is used.

    Otherwise the loop fails as it runs, which on one thread gives garbage. A TensorArray that is not stacked is such a
    variable. It is dropped if nothing needs it, and else tied to an output that is used.
    """
    live = set(graph.get_ops())
    for loop in nodes_of_kind(graph, "Loop"):
        body = loop.get_function()
        parameters, results = body.get_parameters(), body.get_results()
        outputs = [(port.body_value_index, loop.output(port.output_index)) for port in loop.get_output_descriptions()]
        used = {index: output for index, output in outputs if users_of(output) & live}
        variables = [port for port in loop.get_input_descriptions() if hasattr(port, "body_value_index")]
        updates = {parameters[port.body_parameter_index]: results[port.body_value_index] for port in variables}
        needed = _needed([results[index] for index in {*used, loop.get_special_body_ports()[1]}], updates)
        changing = []
        for port in variables:
            parameter, result = parameters[port.body_parameter_index], results[port.body_value_index]
            start, update = loop.get_input_partial_shape(port.input_index), result.get_input_partial_shape(0)
            if port.body_value_index in used or start.same_scheme(update):
                continue
            if parameter not in needed and result not in needed:
                result.input(0).replace_source_output(parameter.output(0))
            elif not start.relaxes(update):
                changing.append(loop.get_iter_value(result.output(0), -1))
        if changing:
            insert_after(next(iter(used.values())), partial(tied, others=changing))


def _needed(results: list[ov.Node], updates: dict[ov.Node, ov.Node]) -> set[ov.Node]:
    """All that the results depend on, through any number of steps."""
    return reachable(results, lambda node: [updates[node]] if node in updates else sources_of(node))
