"""One tensor that holds the states of several layers: concatenated, as with `state_is_tuple=False`, or stacked."""

from itertools import accumulate
from typing import NamedTuple

from ..graph import views
from ..graph.arithmetic import elementwise
from ..graph.integer import Integer
from ..graph.term import Term, variable
from .masks import cases_of


class Packing(NamedTuple):
    axis: int
    sizes: tuple[int, ...]

    def variables(self, whole: Term) -> list[Term]:
        """One for each part."""
        before, after = whole.static_shape[: self.axis], whole.static_shape[self.axis + 1 :]
        return [variable(whole.dtype, [*before, Integer(size), *after]) for size in self.sizes]

    def split(self, whole: Term) -> list[Term]:
        if whole.op == "concat" and (whole.attrs["axis"], _sizes(whole)) == self:
            return list(whole.args)
        if whole.op == "Select" and all(arg.static_shape == whole.static_shape for arg in whole.args[1:]):
            flags = whole.args[0]
            if views.with_rank(flags, len(whole.shape)).shape[self.axis].static == 1:
                return [
                    elementwise("Select", flags, *pair) for pair in zip(*map(self.split, whole.args[1:]), strict=True)
                ]
        starts = accumulate(self.sizes, initial=0)
        return [
            views.window(whole, self.axis, Integer(start), Integer(size))
            for start, size in zip(starts, self.sizes, strict=False)
        ]


def packing_of(following: Term, current: Term) -> Packing | None:
    cases = cases_of(following, current)
    live = cases.live if cases else following
    if live.op != "concat" or live.rank != current.rank or not all(sizes := _sizes(live)):
        return None
    axis = live.attrs["axis"]
    return Packing(axis, sizes) if current.static_shape[axis] == sum(sizes) else None


def _sizes(joined: Term) -> tuple[int, ...]:
    return tuple(part.static_shape[joined.attrs["axis"]] or 0 for part in joined.args)
