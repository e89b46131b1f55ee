"""The sizes of carried values, which the first step may see otherwise than the later ones."""

from collections.abc import Iterable

from ...errors import Refusal
from ...terms.evaluate import static_elements
from ...terms.operations import Axes, Broadcast, Choose, Elementwise, Integers, Native, Reshape, Slice
from ...terms.term import Integer, Symbol, Term
from .closed_forms import Carried

_CUTTING_OR_LENGTHENING = ("Pad", "Slice", "StridedSlice", "Tile")


class StateSizes:
    def __init__(self, carried: Iterable[Carried]) -> None:
        self._carried = {each.variable: each for each in carried}
        # A start of one row, which the first step broadcasts. Its history has all rows from the beginning.
        self._may_widen = {
            Symbol(each.variable, axis)
            for each in self._carried.values()
            for axis, sizes in enumerate(
                zip(each.variable.shape, each.initial.shape, each.following.shape, strict=False)
            )
            if sizes[1].static in (None, 1) and sizes[2] not in sizes[:2] and sizes[0].static is None
        }

    def learn(self, carried: Carried, values: Term) -> None:
        """From its values after each step."""
        pairs = enumerate(zip(carried.initial.shape, values.shape[1:], strict=False))
        self._may_widen -= {Symbol(carried.variable, axis) for axis, (start, later) in pairs if start.equals(later)}

    def at_start(self, term: Term, axis: int) -> Integer | None:
        """Of a carried value, unless a step cuts or lengthens that axis."""
        carried = self._carried.get(term)
        if not carried or not carried.initial.rank == term.rank == carried.following.rank:
            return None
        size = carried.following.shape[axis]
        if term.shape[axis].static is None and size.varying:
            (origin, own, _), _ = size.summands[0]
            is_cut = isinstance(origin.op, Reshape | Slice) or origin.native in _CUTTING_OR_LENGTHENING
            if is_cut or own is None or size != origin.shape[own]:
                return None
        return carried.initial.shape[axis]

    def refuse_miscounts(self, term: Term, beside: Iterable[Term] = ()) -> None:
        """For a term that is computed from histories. The variables `beside` are there as they are."""
        doubts = {symbol for symbol in self._may_widen if symbol.term not in beside}
        if not doubts or isinstance(term.op, Axes | Broadcast | Choose | Elementwise):
            return
        variables = {symbol.term for symbol in doubts}
        counted = term.op.values if isinstance(term.op, Integers) else _sizes_mixed_by(term)
        for symbol, _ in (pair for size in counted for pair in size.factors):
            is_common = isinstance(symbol.term.op, Elementwise) and symbol.axis is not None and symbol.static is None
            if symbol in doubts or (is_common and variables & symbol.term.reads):
                raise Refusal("it combines the rows of a state that may start with one; give the start all its rows")


def _sizes_mixed_by(term: Term) -> list[Integer]:
    sizes = [size for arg in term.args for size in arg.shape if size not in term.shape]
    if isinstance(term.op, Native) and term.native in ("CumSum", "LogSoftmax", "MVN", "NormalizeL2", "Softmax"):
        axes = static_elements(term.args[1]) if term.args[1:] else [term.op.attribute("axis")]
        sizes += [term.shape[axis] for axis in axes] if axes and None not in axes else term.shape
    return sizes
