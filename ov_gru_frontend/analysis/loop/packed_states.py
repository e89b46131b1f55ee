"""One tensor that holds the states of several layers: concatenated, as with `state_is_tuple=False`, or stacked."""

from itertools import accumulate
from typing import NamedTuple

from ...algebra.masks import cases_of
from ...terms import views
from ...terms.arithmetic import elementwise
from ...terms.functions import Fn
from ...terms.limits import Limit
from ...terms.operations import Concat
from ...terms.pool import variable
from ...terms.term import Integer, Term


class Packing(NamedTuple):
    axis: int
    sizes: tuple[int, ...]

    def variables(self, whole: Term) -> list[Term]:
        """One for each part."""
        before, after = whole.static_shape[: self.axis], whole.static_shape[self.axis + 1 :]
        return [variable(whole.dtype, [*before, Integer(size), *after]) for size in self.sizes]

    def split(self, whole: Term, depth: int = 0) -> list[Term]:
        """As `cut`, but through a mask, so that each part reads only its own layer."""
        axis, parts = _parts(whole)
        if (axis, _sizes(parts, axis)) == self:
            return parts
        if whole.shape[self.axis].static == 1:  # a mask, which is broadcast along the axis
            return [whole] * len(self.sizes)
        if layout := views.shared_permutation([whole]):
            inner = self._replace(axis=layout[self.axis]).split(whole.args[0], depth)
            return [views.axes(part, layout) for part in inner]
        if whole.fn in (Fn.ADD, Fn.MULTIPLY, Fn.SELECT, Fn.SUBTRACT) and not Limit.PACKED_STATES.stops(depth + 1):
            columns = [self.split(views.with_rank(arg, len(whole.shape)), depth + 1) for arg in whole.args]
            return [elementwise(whole.fn, *args) for args in zip(*columns, strict=True)]
        return self.cut(whole)

    def cut(self, whole: Term) -> list[Term]:
        starts = accumulate(self.sizes, initial=0)
        return [
            views.window(whole, self.axis, Integer(start), Integer(size))
            for start, size in zip(starts, self.sizes, strict=False)
        ]


def packing_of(following: Term, current: Term) -> Packing | None:
    cases = cases_of(following, current)
    axis, parts = _parts(cases.live if cases else following)
    sizes = _sizes(parts, axis)
    fits = sizes and all(sizes) and parts[0].rank == current.rank and current.static_shape[axis] == sum(sizes)
    return Packing(axis, sizes) if fits else None


def _parts(joined: Term) -> tuple[int, list[Term]]:
    """The axis and the operands of a Concat, and of those within it."""
    if (layout := views.shared_permutation([joined])) and isinstance(joined.args[0].op, Concat):
        axis, parts = _parts(joined.args[0])
        return layout.index(axis), [views.axes(part, layout) for part in parts]
    if not isinstance(joined.op, Concat):
        return 0, []
    return joined.op.axis, [part for arg in joined.args for part in (_parts(arg)[1] if arg.op == joined.op else [arg])]


def _sizes(parts: list[Term], axis: int) -> tuple[int, ...]:
    return tuple(part.static_shape[axis] or 0 for part in parts)
