"""Finds where the inputs have time. A graph does not say, so the usual places are tried in turn."""

from collections.abc import Iterator
from itertools import product
from statistics import mode

import openvino as ov

from .frames import NOT_ONE_SEQUENCE, UNROLLED
from .guesses import guesses, sizes_of
from .probe import Probe, Rejection
from .recurrent import Operands
from .timeless import UNTIMED
from .timing import LOST, OUT_OF_ORDER, Barrier, Obstacle, Stream
from .walk import Clock, Course, follow

# The later pairs suit strides, windows and tables of positions. A model that needs them has an obstacle anyway.
_LENGTHS = ((7, 10_007), (1_920, 9_600), (161_280, 322_560), (7, 11), (2, 3))
_UNFOLLOWED = "no shape was found that it takes; give --input all sizes but the number of frames"


def course_of(model: ov.Model) -> Course:
    """Under the first guess by which something runs along time."""
    courses: list[Course] = []
    for clocks in guesses(model):
        if clocks[0].frames and any(course.clock.frames is None and course.obstacles for course in courses):
            break  # something happens along an open axis, so that is no batch
        courses.append(course := _best_course(model, clocks))
        if course.is_followed and _runs_along_time(course):
            return course
    return next((course for course in courses if course.obstacles), courses[0] if courses else Course(Clock({}, None)))


def _best_course(model: ov.Model, clocks: list[Clock]) -> Course:
    """Under the first of them that the model takes, or a later one that finds time where that one misses it."""
    courses = (_course(model, clock) for clock in clocks)
    if not (first := next(courses)).is_followed:
        first = next((course for course in courses if course.is_followed), first)
    for course in courses if (missed := _untimed(first)) else ():
        along_time = {*course.recurrences, *course.obstacles, *(buffer.node for buffer in course.buffers)}
        if course.is_followed and missed & along_time and not _untimed(course):
            return course
    return first


def _untimed(course: Course) -> set[ov.Node]:
    return {node for node, obstacle in course.obstacles.items() if str(obstacle) == UNTIMED}


def _runs_along_time(course: Course) -> bool:
    has_own_buffer = any(isinstance(timing, Stream) and timing.lead for timing in course.timings.values())
    return (
        bool(course.buffers or (has_own_buffer and not course.obstacles))
        or any(course.timings.get(node.input_value(0)) != LOST for node in course.recurrences)
        or any(str(obstacle) in (NOT_ONE_SEQUENCE, UNROLLED) for obstacle in course.obstacles.values())
    )


def _course(model: ov.Model, clock: Clock) -> Course:
    rejecting = []
    for shapes in _shapes_to_try(model, clock):
        try:
            probes = [Probe(model, inputs) for inputs in shapes]
        except Rejection as rejection:
            rejecting.append(rejection.node)
        else:
            return follow(model, clock, probes)
    return _unfollowed(model, clock, mode(rejecting or clock.axes))


def _unfollowed(model: ov.Model, clock: Clock, rejecting: ov.Node) -> Course:
    course = Course(clock, obstacles={rejecting: Obstacle(_UNFOLLOWED)}, is_followed=False)
    for node in model.get_ordered_ops():
        course.timings |= dict.fromkeys(node.outputs(), LOST)
        if (operands := Operands.of(node)) and not operands.is_one_step:
            course.recurrences.append(node)
            course.obstacles |= {node: Barrier(OUT_OF_ORDER)} if operands.runs_backward else {}
    return course


def _shapes_to_try(model: ov.Model, clock: Clock) -> Iterator[list[list[list[int]]]]:
    """Of each input, for each probe. All but time that is open counts as the batch."""
    parameters = model.get_parameters()
    shapes = [parameter.get_partial_shape() for parameter in parameters]
    if any(shape.rank.is_dynamic for shape in shapes):
        return
    shapes += [variable.get_info().data_shape for variable in model.get_variables()]
    fixed = [shape[0].get_length() for shape in shapes if len(shape) and shape[0].is_static]

    def shape_of(parameter: ov.Node, batch: int, frames: int) -> list[int]:
        sizes = enumerate(sizes_of(parameter))
        return [
            (frames if axis == clock.axes.get(parameter) else batch) if size is None else size for axis, size in sizes
        ]

    for lengths, batch in product(
        _LENGTHS if clock.frames is None else [(clock.frames,)], dict.fromkeys([3, *fixed, 1])
    ):
        yield [[shape_of(one, batch, frames) for one in parameters] for frames in lengths]
