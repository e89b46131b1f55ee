"""What a rule sees of one node, and the check that most rules end in."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import openvino as ov

from ...terms.operations import Axes, Broadcast, Elementwise, Opaque
from ...terms.term import Array, Term
from .probe import Probe, Shape
from .timing import DEPENDS_ON_LENGTH, LOST, SOLE_FRAME, Obstacle, Stream, Timeless, Timing

AxisMap = Sequence[int | None]  # for each axis of an operand, the result's axis; None where its positions are mixed
ATTENDS = "it relates each frame to the others, as attention does"


@dataclass(frozen=True)
class Site:
    node: ov.Node
    timings: tuple[Timing, ...]  # of the operands
    probe: Probe
    frames: int | None  # that the inputs have; None where that is open
    usual_axis: int  # where the inputs have time

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return self.probe.attributes(self.node)

    def shape(self, operand: int = 0) -> Shape:
        return _known(self.probe.shape(self.node.input_value(operand)))

    def result_shape(self, port: int = 0) -> Shape:
        return _known(self.probe.shape(self.node.output(port)))

    def rank(self, operand: int = 0) -> int:
        return len(self.shape(operand))

    def value(self, operand: int) -> Array:
        found = self.probe.value(self.node.input_value(operand))
        if found is None:
            raise Obstacle("the positions that it reads depend on its data")
        return found

    def axes(self, operand: int, rank: int) -> list[int]:
        return [int(axis) % rank for axis in self.value(operand).flat]

    def stream(self, operand: int = 0) -> Stream:
        """For a node whose other operands only say what to do to this one."""
        stream = self.timings[operand]
        others = (timing for place, timing in enumerate(self.timings) if place != operand)
        if not isinstance(stream, Stream) or not all(isinstance(timing, Timeless) for timing in others):
            raise Obstacle("its weights or its positions change from frame to frame")
        return stream

    def carried(self, *maps: AxisMap, mixing: str = ATTENDS, after: Timing = LOST) -> Timing:
        """The result of a node that works on each position by itself. Operands without a map are sizes or axes."""
        if not all(isinstance(timing, Timeless) for timing in self.timings[len(maps) :]):
            raise Obstacle("its weights or its positions change from frame to frame")
        streams = []
        for operand, (timing, places) in enumerate(zip(self.timings, maps, strict=False)):
            if isinstance(timing, Stream):
                if (axis := places[timing.axis]) is None:
                    raise Obstacle(mixing, after)
                is_a_factor = self.frames == 1 and math.prod(self.shape(operand)) == 1 < math.prod(self.result_shape())
                streams.append(replace(timing, axis=axis, is_guessed=timing.is_guessed or is_a_factor))
        first = min(streams, key=lambda stream: stream.is_guessed)
        if any(stream.axis != first.axis and not stream.is_guessed for stream in streams):
            raise Obstacle(ATTENDS)
        if len({(stream.outer, stream.lead, stream.tail) for stream in streams}) > 1:
            raise Obstacle("it combines frames from different times", Stream(first.axis))
        for operand, places in enumerate(maps):
            axis = places.index(first.axis) if first.axis in places else None
            if isinstance(self.timings[operand], Timeless):
                self._require_timeless(operand, axis, first)
            elif axis is not None and self.shape(operand)[axis] != self.result_shape()[first.axis]:
                if self.frames != 1:
                    raise Obstacle("it repeats the sequence", Stream(first.axis))
                if not first.is_guessed and Timeless.KNOWN in self.timings[: len(maps)]:  # as by a table of positions
                    raise Obstacle(DEPENDS_ON_LENGTH, SOLE_FRAME)
                return SOLE_FRAME  # the unit axis that was taken for time is spread, so it was another
        return replace(first, buffers=frozenset().union(*(stream.buffers for stream in streams)))

    def _require_timeless(self, operand: int, axis: int | None, stream: Stream) -> None:
        timing, after = self.timings[operand], Stream(stream.axis, stream.outer, stream.inner)
        if timing is Timeless.MEASURED:
            raise Obstacle(DEPENDS_ON_LENGTH, after)
        if timing is Timeless.KEPT and self.frames is None:
            raise Obstacle("it reads a variable that changes once in each call, however long the chunk is", after)
        if axis is not None and self.frames not in (None, 1) and not self._is_even(operand, axis, stream):
            raise Obstacle(DEPENDS_ON_LENGTH, after)

    def _is_even(self, operand: int, axis: int, stream: Stream) -> bool:
        """Whether each frame meets the same values. Where time is open, no other operand would be timeless."""
        source = self.node.input_value(operand)
        if _is_spread(self.probe.term(source), axis):
            return True
        if (values := self.probe.value(source)) is None:
            return False
        inner = 1 if stream.has_margins else stream.inner
        by_frame = values.swapaxes(0, axis).reshape(stream.outer, values.shape[axis] // stream.outer // inner, -1)
        return bool((by_frame == by_frame[:, :1]).all())


TimeRule = Callable[[Site], Timing | list[Timing]]  # a single timing holds for all of the node's outputs


def _known(shape: Shape | None) -> Shape:
    if shape is None:
        raise Obstacle("its shape depends on its data")
    return shape


def _is_spread(term: Term, axis: int) -> bool:
    """Whether it is made by broadcasting along the axis."""
    if axis < 0 or term.static_shape[axis] == 1 or (isinstance(term.op, Opaque) and term.op.is_random):
        return True
    if isinstance(term.op, Axes):
        return _is_spread(term.args[0], term.op.layout[axis] or 0)
    spreads = isinstance(term.op, Broadcast | Elementwise)
    return spreads and all(_is_spread(arg, axis - len(term.shape) + len(arg.shape)) for arg in term.args)
