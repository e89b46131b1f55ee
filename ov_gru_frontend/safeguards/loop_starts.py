"""What a loop gives where it has not written: after no steps, and in the rest of a TensorArray.

OpenVINO forgets how a loop variable started if no step reads it, or if another variable has the same update. It also
takes a TensorArray to be as long as the loop. The extension library therefore pins each variable's start to the loop's
output, in a ConvertLike: see native/translators/loop_starts.cpp.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..analysis.loop.body import Body
from ..analysis.loop.trip_count import count_trips, fits
from ..errors import Refusal
from ..graph.bodies import all_graphs, merged_inputs, nodes_of_kind
from ..graph.build import integers, size_of, unsqueeze
from ..graph.editing import keeping_output_names
from ..graph.uses import leaving_no_garbage
from ..terms.evaluate import uniform
from ..terms.lift import Lifter
from ..terms.pool import term_pool
from ..terms.term import ONE

_PIN = "ov_gru_start"  # in a ConvertLike's run-time information; mirrors native/translators/loop_starts.cpp
BLANK = "ov_gru_blank"  # marks zeros that stand for an unwritten element of any shape


@leaving_no_garbage()
def restore_starts(model: ov.Model) -> None:
    """Puts back what the pins remember, and removes them."""
    with term_pool(), keeping_output_names(model):
        for graph in list(all_graphs(model)):
            lift = Lifter()
            pins = [node for node in nodes_of_kind(graph, "ConvertLike") if _PIN in node.get_rt_info()]
            for pin in pins:
                output, start = pin.input_values()
                if output.get_node().get_type_name() == "Loop":
                    output = _restored(output, start, pin.get_rt_info()[_PIN].astype(bool), lift)
                pin.output(0).replace(output)


def _restored(output: ov.Output, start: ov.Output, may_be_list: bool, lift: Lifter) -> ov.Output:
    loop = output.get_node()
    port = next(port for port in loop.get_output_descriptions() if port.output_index == output.get_index())
    if hasattr(port, "axis"):
        return output if _fills(loop, start, lift) else _with_rest(output, start, lift)
    starts = merged_inputs(loop, port.body_value_index)
    update = loop.get_function().get_results()[port.body_value_index].input_value(0)
    if may_be_list and not starts and update.get_node().get_type_name() == "Unsqueeze":  # only ever written at 0
        output = _carried_from(_first_element(start, output, lift), loop, port.body_value_index)
        return output if lift(start).shape[:1] == (ONE,) else _with_rest(output, start, lift)
    return output if len(starts) == 1 else _carried_from(start, loop, port.body_value_index)


def _first_element(start: ov.Output, like: ov.Output, lift: Lifter) -> ov.Output:
    if uniform(lift(start)) != 0:
        return ops.slice(start, integers([0]), integers([1]), integers([1])).output(0)
    blank = ops.constant(np.zeros([1] * like.get_partial_shape().rank.get_min_length()), like.get_element_type())
    blank.get_rt_info()[BLANK] = ""
    return blank.output(0)


def _carried_from(start: ov.Output, loop: ov.Node, result: int) -> ov.Output:
    """The last value of the body's result, as a variable of its own that no step reads."""
    body = loop.get_function()
    parameter = ops.parameter(start.get_partial_shape(), start.get_element_type())
    own = ops.result(body.get_results()[result].input_value(0))
    body.add_parameters([parameter])
    body.add_results([own])
    loop.set_merged_input(parameter, start, own.output(0))
    return loop.get_iter_value(own.output(0), -1)


def _fills(loop: ov.Node, start: ov.Output, lift: Lifter) -> bool:
    with suppress(Refusal):
        return bool(lift(start).shape) and fits(lift(start).shape[0], count_trips(Body(loop, lift)).count)
    return False


def _with_rest(written: ov.Output, start: ov.Output, lift: Lifter) -> ov.Output:
    """The elements that were written, and then the others as they started. Those of a new list have no shape yet."""
    missing = written.get_partial_shape().rank.get_length() - start.get_partial_shape().rank.get_length()
    if not missing:
        written = shaped_if_empty(written, start, [size != ONE for size in lift(start).shape])
    shape, first, end = ops.shape_of(written), integers([0]), integers([np.iinfo(np.int32).max])
    rest = ops.slice(start, ops.gather(shape, first, integers(0)), end, integers([1])).output(0)
    element = ops.concat([integers([1]), ops.slice(shape, integers([1]), end, integers([1]))], 0)
    rest = ops.broadcast(unsqueeze(rest, *range(1, 1 + missing)), element, broadcast_spec="BIDIRECTIONAL")
    return ops.concat([written, rest], 0).output(0)


def shaped_if_empty(written: ov.Output, start: ov.Output, axes: Sequence[bool]) -> ov.Output:
    """After no steps, the loop's open sizes are those of the request before. Along `axes` they become the start's."""
    lost = [int(axis > 0 and own.is_dynamic and axes[axis]) for axis, own in enumerate(written.get_partial_shape())]
    if not any(lost):
        return written
    of_start = ops.multiply(ops.convert(ops.equal(size_of(written, 0), integers([0])), "i64"), integers(lost))
    own = ops.multiply(ops.shape_of(written), ops.subtract(integers([1]), of_start))
    return ops.reshape(written, ops.add(own, ops.multiply(ops.shape_of(start), of_start)), False).output(0)
