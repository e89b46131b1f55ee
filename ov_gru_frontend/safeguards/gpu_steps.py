"""The GPU device sizes a loop's output of the steps anew only when an input's shape changes. More steps overrun it."""

from contextlib import suppress

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..analysis.loop.body import Body
from ..analysis.loop.trip_count import count_trips
from ..errors import Refusal
from ..graph.build import BEYOND_ANY_SIZE, dimension
from ..graph.uses import users_of
from ..terms.arithmetic import elementwise, extreme
from ..terms.emit import Emitter
from ..terms.evaluate import integers, scalar
from ..terms.functions import Fn
from ..terms.lift import Lifter
from ..terms.pool import constant
from ..terms.term import ZERO, Integer
from .device import loops_on_gpu
from .gpu_bodies import read_in_each_step


def loops_of_open_length(graph: ov.Model, lift: Lifter) -> dict[ov.Node, Integer | None]:
    """Those with such an output, and their numbers of steps where these are known ahead."""
    live, steps = set(graph.get_ops()), dict[ov.Node, Integer | None]()
    for loop in loops_on_gpu(graph):
        joined = [
            (loop.output(port.output_index), port.axis)
            for port in loop.get_output_descriptions()
            if hasattr(port, "axis")
        ]
        if any(users_of(output) & live and dimension(output, axis).is_dynamic for output, axis in joined):
            steps[loop] = None
            with suppress(Refusal):
                steps[loop] = _count(Body(loop, lift))
    return steps


def _count(body: Body) -> Integer:
    """A negative trip count sets no limit, so one that may be negative is read as a large one."""
    if (limit := scalar(body.inputs[0])) and limit.static is None and not limit.never_negative:
        is_negative = elementwise(Fn.LESS, integers(limit), constant(0))
        chosen = scalar(elementwise(Fn.SELECT, is_negative, constant(BEYOND_ANY_SIZE), integers(limit))) or ZERO
        body.inputs[0] = integers(extreme(Fn.MAXIMUM, ZERO, chosen))
    return count_trips(body).count


def show_steps_in_shapes(graph: ov.Model) -> None:
    emit = Emitter(lift := Lifter())
    for loop, steps in loops_of_open_length(graph, lift).items():
        if steps is not None and steps.static is None:
            showing = _input_that_shows(loop, steps, lift) or _new_input(loop, emit(integers([steps + 1])))
            if not users_of(showing) & set(loop.get_function().get_ops()):  # the device would drop it
                read_in_each_step(loop, [showing])


def _input_that_shows(loop: ov.Node, steps: Integer, lift: Lifter) -> ov.Output | None:
    for port in loop.get_input_descriptions():
        if any((size - steps).static is not None for size in lift(loop.input_value(port.input_index)).shape):
            return loop.get_function().get_parameters()[port.body_parameter_index].output(0)
    return None


def _new_input(loop: ov.Node, shape: ov.Output) -> ov.Output:
    loop.get_function().add_parameters([parameter := ops.parameter([-1], np.int32)])
    loop.set_invariant_input(parameter, zeros := ops.broadcast(np.int32(0), shape).output(0))
    loop.inputs()[-1].replace_source_output(zeros)  # only this makes the model list its nodes anew
    return parameter.output(0)
