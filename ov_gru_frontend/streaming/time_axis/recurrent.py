"""The rule for a recurrence: it runs over time, or within each frame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import openvino as ov

from ...fusion.raised import RecurrenceNode, ScanNode
from ...graph.kinds import SEQUENCES
from .frames import NOT_ONE_SEQUENCE, UNROLLED
from .site import ATTENDS, Site
from .timing import (
    DEPENDS_ON_LENGTH,
    LOST,
    OUT_OF_ORDER,
    REORDERED,
    SOLE_FRAME,
    Barrier,
    Frame,
    Lost,
    Obstacle,
    Stream,
    Timeless,
    Timing,
)


class Operands(NamedTuple):
    """Of a raised recurrence, or of a sequence operation that could not be raised, by their places."""

    sequences: list[int]  # batch first, and then the steps unless there is only one
    starts: list[int]
    is_one_step: bool
    runs_backward: bool
    step_axis: int  # of the first output
    finals: int  # the outputs behind that. Any others have steps too
    invariants: Sequence[int] = ()  # which each step reads whole

    @classmethod
    def of(cls, node: ov.Node) -> "Operands | None":
        if isinstance(node, RecurrenceNode):
            places = node.recurrence.on(range(node.get_input_size()))
            starts = [start for start in places.starts if start is not None]
            others = [place for place in places.operands() if place not in starts]
            return cls(others, starts, places.is_one_step, places.reverse, 1, len(places.starts))
        if isinstance(node, ScanNode):
            sequences, steps, states, invariants = node.scan.operands(range(node.get_input_size()))
            return cls([*sequences, steps], [*states], False, False, 1, len(states), invariants)
        if node.get_type_name() in SEQUENCES:
            starts = [*range(1, node.get_output_size())]
            return cls([0], starts, False, node.get_attributes()["direction"] != "forward", 2, len(starts))
        return None


def takes_one_step(site: Site, operands: Operands) -> bool:
    shape = site.probe.shape(site.node.input_value(0))
    return operands.is_one_step or (shape is not None and shape[1] == 1)


def runs_over_time(site: Site, operands: Operands, *, has_growing_steps: bool) -> bool:
    """What cannot be followed counts as time."""
    timings = [site.timings[place] for place in operands.sequences]
    if site.frames == 1 and takes_one_step(site, operands):
        return True
    if operands.is_one_step:
        return False
    along_steps = (isinstance(timing, Lost) or (isinstance(timing, Stream) and timing.axis == 1) for timing in timings)
    return has_growing_steps or any(along_steps)


def require_order(site: Site, operands: Operands, *, over_time: bool) -> None:
    starts = [site.timings[place] for place in operands.starts]
    follows_a_step = over_time and operands.is_one_step and not all(isinstance(start, Timeless) for start in starts)
    own = site.timings[0].age if isinstance(site.timings[0], Frame) else 0
    if follows_a_step or any(isinstance(start, Frame) and start.age not in (0, own) for start in starts):
        raise Barrier(NOT_ONE_SEQUENCE)
    if over_time and (operands.runs_backward or REORDERED in site.timings):
        raise Barrier(OUT_OF_ORDER)


def over_time(site: Site, operands: Operands) -> list[Timing]:
    every_step, *finals = _first_outputs(site, operands)
    return [every_step, *finals, *[every_step] * (site.node.get_output_size() - 1 - operands.finals)]


def _first_outputs(site: Site, operands: Operands) -> list[Timing]:
    stream, finals = Stream(operands.step_axis), operands.finals
    if lost := [timing for timing in site.timings if isinstance(timing, Lost)]:
        return [lost[0]] * (1 + finals)
    if not all(isinstance(site.timings[place], Timeless) for place in operands.starts):
        raise Obstacle("its initial state is computed from the frames, and would come from the first chunk alone")
    if not all(isinstance(site.timings[place], Timeless) for place in operands.invariants):
        raise Obstacle(ATTENDS)
    if any(site.timings[place] is Timeless.MEASURED for place in operands.invariants):
        raise Obstacle(DEPENDS_ON_LENGTH)
    if site.frames == 1 and takes_one_step(site, operands):
        return [stream, *[SOLE_FRAME] * finals]
    sequences = [site.timings[place] for place in operands.sequences]
    if Timeless.MEASURED in sequences:
        raise Obstacle(DEPENDS_ON_LENGTH)
    if any(isinstance(timing, Frame) for timing in sequences):
        raise Obstacle(UNROLLED)
    if any(isinstance(timing, Stream) for timing in sequences):
        found = _by_rows(site, operands, {1: operands.step_axis})
        if not isinstance(found, Stream) or found.has_margins or found.outer > 1:
            raise Obstacle("it runs over more than the frames of its chunk")
        stream = found
    if site.frames == 1:
        return [stream, *[SOLE_FRAME] * finals]
    frames = site.frames and site.shape()[1]
    return [stream, *(Frame(0, frames, site.node.output(port + bool(port))) for port in range(finals))]


def with_own_state(site: Site) -> list[Timing]:
    """For one of our own loops that was not fused. It goes on where it stopped, so its step need not be understood."""
    (x, *others), finals = site.timings[2:], [LOST] * (site.node.get_output_size() - 1)
    if x == REORDERED:
        raise Barrier(OUT_OF_ORDER)
    if isinstance(x, Lost):
        return [x, *finals]
    if site.frames == 1 == site.shape(2)[1] and (x == SOLE_FRAME or (isinstance(x, Stream) and x.is_guessed)):
        x = Stream(1)
    is_over_chunk = isinstance(x, Stream) and (x.axis, x.outer, x.has_margins) == (1, 1, False)
    if not is_over_chunk or not {*others} <= {Timeless.KNOWN, Timeless.STEADY, Timeless.KEPT}:
        raise Obstacle("it keeps a state of its own, and its steps are not the frames of its chunk")
    return [x, *finals]


def within_frames(site: Site, operands: Operands) -> Timing:
    """Time is among its rows."""
    if isinstance(site.node, ScanNode):
        raise Obstacle("it is a loop that takes the frames side by side, and its step may mix them")
    return _by_rows(site, operands, {})


def _by_rows(site: Site, operands: Operands, axes: dict[int, int]) -> Timing:
    count = len(operands.sequences) + len(operands.starts) + len(operands.invariants)
    maps = [
        [0, *(axes.get(axis) if place in operands.sequences else None for axis in range(1, site.rank(place)))]
        for place in range(count)
    ]
    starts = (
        Timeless.STEADY if timing is Timeless.KEPT and axes and place not in operands.invariants else timing
        for place, timing in enumerate(site.timings[:count])
    )
    return replace(site, timings=tuple(starts)).carried(*maps, mixing="it takes the frames for its features")
