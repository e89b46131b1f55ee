"""Cancels a reversal against another one, through the work that lies between them.

reverse(f(reverse(a), reverse(b)))  =  f(a, b)      where f treats every position alike
"""

from typing import NamedTuple

from . import views
from .arithmetic import counted_length, gathered_axis
from .functions import Fn
from .limits import Limit
from .operations import Axes, Broadcast, Concat, Dot, Elementwise, Reverse
from .pool import with_args
from .term import ONE, Term


class Flip(NamedTuple):
    """A reversal along `axis`: whole, or of the first lengths[i] positions of row i along `rows`."""

    axis: int
    rows: int | None = None
    lengths: Term | None = None

    @classmethod
    def of_rows(cls, x: Term, axis: int, rows: int, lengths: Term) -> "Flip":
        lengths = views.without_integer_casts(lengths)
        return cls(axis) if views.all_equal(lengths, x.shape[axis]) else cls(axis, rows, lengths)

    def shifted(self, by: int) -> "Flip":
        return self._replace(axis=self.axis + by, rows=None if self.rows is None else self.rows + by)


def reversal(x: Term, flip: Flip) -> Term:
    if undone := cancelled(x, flip):
        return undone
    if flip.rows is None or flip.lengths is None:
        return views.reverse(x, flip.axis)
    return views.reverse_rows(x, flip.axis, flip.rows, flip.lengths)


def cancelled(x: Term, flip: Flip, depth: int = 0) -> Term | None:
    """x reversed, if that takes no reversal."""
    if not x.ranked:
        return None
    if flip.axis < 0 or x.shape[flip.axis] == ONE:
        return x
    if flip.lengths and prefix_lengths(x, flip.axis, flip.rows) is flip.lengths:
        return x
    if isinstance(x.op, Reverse):
        same = (x.op.axis, x.op.rows, *x.args[1:]) == flip[: 3 if flip.lengths else 2]
        return x.args[0] if same else None
    inner = _flips_of_operands(x, flip)
    if inner is None or Limit.REVERSAL.stops(depth):
        return None
    args = []
    for arg, own in zip(x.args, inner, strict=True):
        undone = arg if own is None else cancelled(arg, own, depth + 1)
        if undone is None:
            return None
        args.append(undone)
    return views.axes(args[0], x.op.layout) if isinstance(x.op, Axes) else with_args(x, args)


def _flips_of_operands(x: Term, flip: Flip) -> list[Flip | None] | None:
    places = [flip.axis] if flip.rows is None else [flip.axis, flip.rows]
    if min(places) < 0 or not all(arg.ranked for arg in x.args):
        return None
    if isinstance(x.op, Elementwise | Broadcast) or (isinstance(x.op, Concat) and x.op.axis not in places):
        return [flip.shifted(len(arg.shape) - len(x.shape)) for arg in x.args]
    if isinstance(x.op, Axes) and (axis := x.op.layout[flip.axis]) is not None:
        rows = None if flip.rows is None else x.op.layout[flip.rows]
        return [flip._replace(axis=axis, rows=rows)] if (rows is None) == (flip.rows is None) else None
    if isinstance(x.op, Dot) and max(places) < min(x.op.left):
        return [flip, None]
    if gathered_axis(x) == 0 and max(places) < len(x.args[1].shape):
        return [None, flip, None]
    return None


def prefix_lengths(mask: Term, axis: int, rows: int | None) -> Term | None:
    """The lengths, if `mask` is true on just the first lengths[i] positions along `axis` of row i."""
    if mask.fn is not Fn.LESS or mask.rank != 2 or {axis, rows} != {0, 1}:
        return None
    positions, lengths = (views.with_rank(arg, 2) for arg in mask.args)
    if (
        positions.shape[1 - axis] != ONE
        or lengths.shape[axis] != ONE
        or not counted_length(views.axes(positions, [axis]))
    ):
        return None
    return views.without_integer_casts(views.axes(lengths, [rows]))
