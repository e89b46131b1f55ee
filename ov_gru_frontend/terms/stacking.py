"""Stacks the terms of unrolled steps, and recovers the sequence that they were cut from.

stack(x[0], x[1], x[2])        =  x[0:3]
stack(f(a0, b), f(a1, b), …)   =  f(stack(a0, a1, …), b)      where f works element by element
"""

from collections.abc import Sequence

import numpy as np

from . import views
from .arithmetic import elementwise, gather
from .evaluate import uniform, value
from .limits import Limit
from .operations import Axes, Elementwise, Pick
from .pool import constant
from .term import FLOAT_TYPES, Integer, Term


def stack(terms: Sequence[Term]) -> Term:
    """Along a new first axis."""
    if rolled := roll(terms):
        return rolled
    axis = min(1, len(terms[0].shape))
    return views.move_axis(views.concat([views.expand(term, axis) for term in terms], axis), axis, 0)


def roll(terms: Sequence[Term]) -> Term | None:
    """As `stack`, if that takes no Concat."""
    rolled = _roll(terms, 0)
    return rolled and views.broadcast(rolled, [Integer(len(terms)), *rolled.shape[1:]])


def _roll(terms: Sequence[Term], depth: int) -> Term | None:
    """A term that is the same in every step gets a first axis of 1."""
    first = terms[0]
    if not first.ranked or any(term.static_shape != first.static_shape for term in terms):
        return None
    if all(term is first for term in terms):
        return views.expand(first, 0)
    if first.rank == 0 and all(term.is_constant for term in terms):
        return constant(np.stack([value(term) for term in terms]))
    if isinstance(first.op, Pick):
        return _run_of_positions(terms, first.op.axis)
    if not isinstance(first.op, Axes | Elementwise):
        return None
    if any(term.op != first.op or len(term.args) != len(first.args) for term in terms) or Limit.STACK.stops(depth):
        return None
    if isinstance(first.op, Axes):
        inner = _roll([term.args[0] for term in terms], depth + 1)
        return inner and views.axes(inner, [0, *(None if axis is None else axis + 1 for axis in first.op.layout)])
    return _roll_elementwise(first.op, terms, depth)


def _roll_elementwise(op: Elementwise, terms: Sequence[Term], depth: int) -> Term | None:
    first, operands = terms[0], []
    rank = len(first.shape)
    for column in zip(*(term.args for term in terms), strict=True):
        fills = {uniform(arg, up_to=1) for arg in column}
        if column[0].dtype in FLOAT_TYPES and len(fills) == 1 and None not in fills:
            operands.append(constant(fills.pop(), column[0].dtype))
        elif rolled := _roll(column, depth + 1):
            operands.append(views.time_second(views.aligned_in_time(rolled, rank)))
        else:
            return None
    result = views.time_second(views.with_rank(elementwise(op, *operands), rank + 1))
    return result if result.static_shape[1:] == first.static_shape else None


def _run_of_positions(picks: Sequence[Term], axis: int) -> Term | None:
    source = picks[0].args[0]
    positions = [
        pick.op.position.offset
        for pick in picks
        if isinstance(pick.op, Pick)
        and pick.args[0] is source
        and pick.op.axis == axis
        and not pick.op.position.factors
    ]
    if len(positions) < len(picks):
        return None
    low, count, size = min(positions), len(picks), source.shape[axis]
    ascending = list(range(low, low + count))
    if positions not in (ascending, ascending[::-1]) or low < 0 <= ascending[-1] or (size.static or count) < count:
        return None
    if size.static is None:  # an If may guard the later positions, and a Gather takes them in its stride
        source = gather(source, constant(ascending), axis)
    else:
        source = views.window(source, axis, size + low if low < 0 else Integer(low), Integer(count))
    return views.move_axis(source if positions == ascending else views.reverse(source, axis), axis, 0)
