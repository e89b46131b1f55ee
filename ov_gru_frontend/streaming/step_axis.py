"""Follows the axis that a recurrence runs along back to where it comes from. What cannot be followed counts as time."""

import enum
import math
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np

from ..fusion.raised import RecurrenceNode
from ..graph.kinds import REVERSALS
from ..graph.walk import reachable
from ..terms.arithmetic import gathered_axis
from ..terms.evaluate import uniform, value
from ..terms.functions import Fn
from ..terms.operations import Axes, Broadcast, Concat, Dot, Elementwise, Opaque, Pick, Reshape, Reverse, Slice
from ..terms.term import Term

_RECURRENCE = Opaque(RecurrenceNode.__name__)


class Origin(enum.Enum):
    TIME = enum.auto()
    FRAME = enum.auto()  # a layer's features, or copies of a recurrence's result
    ROWS = enum.auto()  # the batch of a recurrence that runs over time


class Course(NamedTuple):
    origin: Origin
    is_reordered: bool


class _Axis(NamedTuple):
    term: Term
    place: int


def course_of(x: Term, within_frames: Container[Term] = ()) -> Course:
    """Of the second axis of x. `within_frames` are the outputs of the recurrences that do not run over time."""
    origins: set[Origin] = set()

    def behind(axis: _Axis) -> Iterator[_Axis]:
        for found in _behind(*axis, within_frames):
            if isinstance(found, Origin):
                origins.add(found)
            else:
                yield found

    path = reachable([_Axis(x, 1)] if x.ranked else [], behind)
    origin = next((origin for origin in (Origin.TIME, Origin.ROWS, Origin.FRAME) if origin in origins), Origin.TIME)
    return Course(origin, any(_reorders(*axis) for axis in path))


def _behind(term: Term, place: int, within_frames: Container[Term]) -> list[_Axis | Origin]:
    if term.is_constant or not all(arg.ranked for arg in term.args):
        return [Origin.TIME]
    match term.op:
        case Axes(layout) if (inner := layout[place]) is not None:
            return [_Axis(term.args[0], inner)]
        case Pick(axis):
            return [_Axis(term.args[0], place + (place >= axis))]
        case Reverse() | Slice():
            return [_Axis(term.args[0], place)]
        case Concat():
            return [_Axis(arg, place) for arg in term.args]
        case Reshape():
            return [_Axis(term.args[0], inner) for inner in _before_reshaping(term, place)]
        case Broadcast() | Elementwise():
            axes = (_Axis(arg, place - len(term.shape) + len(arg.shape)) for arg in term.args if not arg.is_constant)
            if wide := [axis for axis in axes if axis.place >= 0 and axis.term.static_shape[axis.place] != 1]:
                return [*wide]
            is_repeated = term.static_shape[place] != 1 and _follows_a_recurrence(term)
            return [Origin.FRAME if is_repeated else Origin.TIME]
        case Dot(left, right):
            sides = zip(term.args, (left, right), strict=True)
            free = [_Axis(arg, axis) for arg, gone in sides for axis in range(len(arg.shape)) if axis not in gone]
            return [Origin.FRAME if free[place].term.is_constant else free[place]]
        case Opaque() if term.op == _RECURRENCE:
            if place == len(term.shape) - 1 or (place and term in within_frames):
                return [Origin.FRAME]
            return [_Axis(term.args[0], 0) if term in within_frames else Origin.TIME if place else Origin.ROWS]
    if (along := gathered_axis(term)) is not None and place < along + len(term.args[1].shape):
        return [_Axis(term.args[0], place) if place < along else _Axis(term.args[1], place - along)]
    return [Origin.TIME]


def _before_reshaping(term: Term, place: int) -> range:
    """The operand's axes that the axis may be made of."""
    old, new = term.args[0].shape, term.shape
    if place < len(old) and all(a.equals(b) for a, b in zip(old[: place + 1], new, strict=False)):
        return range(place, place + 1)
    tail = new[place:]
    if len(tail) <= len(old) and all(a.equals(b) for a, b in zip(old[::-1], tail[::-1], strict=False)):
        return range(len(old) - len(tail), len(old) - len(tail) + 1)
    # It splits the last axis, if it and those behind it make that up.
    sizes = [size.static for size in tail]
    if old and None not in sizes and math.prod(size or 0 for size in sizes) == old[-1].static:
        return range(len(old) - 1, len(old))
    return range(len(old))


def _follows_a_recurrence(term: Term) -> bool:
    return any(source.op == _RECURRENCE for source in reachable([term], lambda parent: parent.args))


def _reorders(term: Term, place: int) -> bool:
    match term.op:
        case Reverse(axis):
            return axis == place
        case Slice(axis, step=step):
            return axis == place and step < 0
    if gathered_axis(term) == place and term.args[1].rank == 1 and not term.args[0].is_constant:
        return _descends(term.args[1])
    return term.native in REVERSALS


def _descends(positions: Term) -> bool:
    if positions.is_constant:
        return bool((np.diff(value(positions)) < 0).any())
    if positions.native == "Range":
        return (uniform(positions.args[2]) or 0) < 0
    if positions.fn is Fn.MULTIPLY and any((uniform(arg) or 0) < 0 for arg in positions.args):
        return True
    if positions.fn is Fn.NEGATIVE or (positions.fn is Fn.SUBTRACT and positions.args[1].shape):
        return True
    return isinstance(positions.op, Reverse) or (positions.fn is not None and any(map(_descends, _vectors(positions))))


def _vectors(term: Term) -> list[Term]:
    return [arg for arg in term.args if arg.rank == 1]
