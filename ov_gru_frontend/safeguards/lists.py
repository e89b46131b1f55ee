"""The TensorArrays of a loop that stays one."""

from contextlib import suppress

import openvino as ov
import openvino.opset13 as ops

from ..analysis.loop.body import Body
from ..analysis.loop.buffers import write_of
from ..errors import Refusal
from ..graph.bodies import merged_inputs, nodes_of_kind, sources_of
from ..graph.build import integers
from ..graph.uses import users_of
from ..terms.lift import Lifter, static_shape
from ..terms.term import ZERO


def append_by_output(graph: ov.Model) -> None:
    """A list that gains an element in each step becomes an output of the steps. As it is, the GPU misreads it."""
    lift = Lifter()
    for loop in nodes_of_kind(graph, "Loop"):
        rows = {
            loop.output(port.output_index): row
            for port in loop.get_output_descriptions()
            if (row := _row_of_empty_list(loop, port.body_value_index, lift))
        }
        with suppress(Refusal):
            for output in _only_appended_to(Body(loop, lift)) if rows else ():
                if output in rows:
                    loop.get_function().add_results([result := ops.result(rows[output])])
                    output.replace(loop.get_concatenated_slices(result.output(0), 0, 1, 1, -1, 0))


def _row_of_empty_list(loop: ov.Node, result: int, lift: Lifter) -> ov.Output | None:
    """What a step writes, with an axis of 1 in front."""
    write = sources_of(loop.get_function().get_results()[result])[0]
    if write.get_type_name() == "ConvertLike":  # see native/translators/growing_arrays.cpp
        write = sources_of(write)[0]
    starts = [lift(loop.input_value(port.input_index)).shape[:1] for port in merged_inputs(loop, result)]
    is_written = write.get_type_name() == "ScatterUpdate" and write.get_input_partial_shape(1).rank == 1
    return write.input_value(2) if is_written and starts == [(ZERO,)] else None


def _only_appended_to(body: Body) -> list[ov.Output]:
    lists = [
        carried.following
        for carried in body.carried
        if (write := write_of(carried, body)) and write.position == body.t
        if carried.variable not in body.condition.reads
        if not any(carried.variable in other.following.reads for other in body.carried if other is not carried)
    ]
    return [used.output for used in body.used_outputs() if used.axis is None and used.value in lists]


def shape_new_lists(graph: ov.Model) -> None:
    """A list's elements are 1 x ... x 1 until the first write. After no steps, the rest of each would be left over."""
    for loop in nodes_of_kind(graph, "Loop"):
        parameters, results = loop.get_function().get_parameters(), loop.get_function().get_results()
        for port in (port for port in loop.get_input_descriptions() if hasattr(port, "body_value_index")):
            start, update = loop.input_value(port.input_index), results[port.body_value_index].input_value(0)
            users = users_of(parameters[port.body_parameter_index].output(0))
            before, after = static_shape(start), static_shape(update)
            is_a_list = update.get_node().get_type_name() == "ScatterUpdate" and all(
                user.get_type_name() in ("Broadcast", "ShapeOf") for user in users
            )
            if is_a_list and before and after and len(before) == len(after):
                sizes = [1, *(new if old == 1 and new else 1 for old, new in zip(before[1:], after[1:], strict=True))]
                if set(sizes) != {1}:
                    shaped = ops.broadcast(start, integers(sizes), broadcast_spec="BIDIRECTIONAL")
                    loop.input(port.input_index).replace_source_output(shaped.output(0))
