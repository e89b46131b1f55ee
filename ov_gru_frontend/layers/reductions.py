"""Sums, means, extremes and their places over any axes, and the normalisations that are made of them."""

from collections.abc import Iterable, Sequence
from functools import reduce

from ..algebra.standardisation import Standardisation
from ..errors import Refusal
from ..terms.functions import Fn
from ..terms.term import Term
from .joins import innermost
from .maps import mapped, spelled
from .reading import Reading, attribute, axes_in, numbers
from .sizes import ONE, ZERO, Size
from .tensors import Layer, Tensor, runs_of, table_axes

# What is done to the elements before and after.
REDUCTIONS = {
    "ReduceL1": ("$0,abs", "sum", "$0"),
    "ReduceL2": ("$0,square", "sum", "$0,sqrt"),
    "ReduceLogicalAnd": ("$0,0,equal", "max", "$0,0,at_most"),
    "ReduceLogicalOr": ("$0", "max", "0,$0,less"),
    "ReduceMax": ("$0", "max", "$0"),
    "ReduceMean": ("$0", "mean", "$0"),
    "ReduceMin": ("$0", "min", "$0"),
    "ReduceSum": ("$0", "sum", "$0"),
}
_MOST_ROWS_OF_A_WINDOW = 8


def reduced(function: str, x: Tensor, axes: Iterable[int], reading: Reading, times: Tensor | None = None) -> Tensor:
    """The axes stay, with size 1. `times` has the shape of x, and weights a sum."""
    tensors = [x, times] if times else [x]
    *outer, run = runs_of(tensors, x.order(axes)) or [[]]
    rest = [axis for own in outer for axis in own]
    if times and rest and (count := x.shape[rest[0]].fixed or 0) in range(1, _MOST_ROWS_OF_A_WINDOW + 1):
        rows = ([own.along(rest[0], ONE, start=Size(row)) for own in tensors] for row in range(count))
        sums = (reduced(function, own, [*rest, *run], reading, weights) for own, weights in rows)
        return reduce(lambda a, b: mapped("$0,$1,add", [a, b], reading), sums)

    kept = x.order(axis for axis in range(x.rank) if axis not in run)
    if run and all(own.has_unit_stride(run) for own in tensors):
        runs, order, over = [*table_axes(tensors, kept, 2), run], kept, "width"
    elif run and kept and x.has_unit_stride(kept) and all(own.strides[kept[-1]] in (ZERO, ONE) for own in tensors):
        *leading, width = runs_of(tensors, kept)
        runs, order, over = [*(leading or [[]]), run, width], kept, "steps"
    elif times:
        return reduced(function, mapped("$0,$1,multiply", tensors, reading), [*rest, *run], reading)
    else:
        return reduced(function, innermost(x, run), [*rest, *run], reading) if run else x

    tables = [own.over(runs) for own in tensors]
    shape = tables[0].along(-1 if over == "width" else -2, ONE).shape
    layer = Layer("reduce", (tables[0],), shape, {"f": function, "over": over}, {"times": tables[1]} if times else {})
    result = Tensor.of(layer.result(), [ONE if axis in run else size for axis, size in enumerate(x.shape)], order)
    return reduced(function, result, rest, reading) if rest else result


def weighted(function: str, factors: Sequence[Tensor], axes: Iterable[int], reading: Reading) -> Tensor:
    """The sum or the mean of a product. The factor that repeats least decides on the layout."""
    x, times = sorted(reading.aligned(factors), key=lambda own: (own.strides.count(ZERO), ONE not in own.strides))
    return reduced(function, x, axes, reading, times)


def _over_width(kind: str, settings: dict[str, object], x: Tensor, axes: list[int], *, keeps_width: bool) -> Tensor:
    run = x.order(axes)
    x = innermost(x, run)
    kept = x.order(axis for axis in range(x.rank) if axis not in run)
    table = x.over([*table_axes([x], kept, 2), run])
    shape = [size if keeps_width or axis not in run else ONE for axis, size in enumerate(x.shape)]
    table_shape = table.shape if keeps_width else table.along(-1, ONE).shape
    layer = Layer(kind, (table,), table_shape, settings, decides=not keeps_width)
    return Tensor.of(layer.result(), shape, [*kept, *run])


def _floats(term: Term, reading: Reading) -> Tensor:
    if term.dtype not in (reading.real, "boolean"):
        raise Refusal("floats cannot stand for these integers")
    return reading.tensor(term)


def read_reduction(term: Term, reading: Reading) -> Tensor:
    x, (before, function, after) = _floats(term.args[0], reading), REDUCTIONS[str(term.native)]
    if term.dtype == "boolean" and "Logical" not in str(term.native):
        raise Refusal("it counts flags")
    axes = axes_in(numbers(term.args[1]), x)
    is_linear = term.native == "ReduceSum" or (term.native == "ReduceMean" and len(axes) == 1)
    if is_linear and term.args[0].fn is Fn.MULTIPLY and x.layer and x.layer.kind == "map" and not x.is_shared:
        y = weighted(function, [*map(reading.tensor, term.args[0].args)], axes, reading)
    else:
        y = mapped(after, [reduced(function, mapped(before, [x], reading), axes, reading)], reading)
    return y if attribute(term, "keep_dims") else y.transposed(axis for axis in range(x.rank) if axis not in axes)


def read_top(term: Term, reading: Reading) -> Tensor:
    x, mode = _floats(term.args[0], reading), attribute(term, "mode").lower()
    if numbers(term.args[1]) != [1]:
        raise Refusal("it sorts")
    axes = axes_in([attribute(term, "axis")], x)
    if term.dtype == reading.real:
        return reduced(mode, x, axes, reading)
    return _over_width("reduce", {"f": f"arg{mode}", "over": "width"}, x, axes, keeps_width=False)


def read_softmax(term: Term, reading: Reading) -> Tensor:
    x, settings = _floats(term.args[0], reading), {"f": "softmax" if term.native == "Softmax" else "log_softmax"}
    return _over_width("normalise", {**settings}, x, axes_in([attribute(term, "axis")], x), keeps_width=True)


def standardised(found: Standardisation, rank: int, reading: Reading) -> Tensor:
    settings = {"f": "standard", "epsilon": spelled(found.epsilon)}
    y = _over_width("normalise", {**settings}, _floats(found.x, reading), found.axes, keeps_width=True)
    for word, term in (("multiply", found.scale), ("add", found.shift)):
        y = mapped(f"$0,$1,{word}", [y, reading.tensor(term)], reading) if term else y
    return y.transposed([*[None] * (rank - y.rank), *range(y.rank)])


def read_standardisation(term: Term, reading: Reading) -> Tensor:
    x, epsilon = _floats(term.args[0], reading), spelled(attribute(term, "eps"))
    if len(term.args) < 2:
        raise Refusal("it names no axes")
    axes = axes_in(numbers(term.args[1]), x)
    if attribute(term, "normalize_variance") and attribute(term, "eps_mode").lower() == "inside_sqrt":
        return _over_width("normalise", {"f": "standard", "epsilon": epsilon}, x, axes, keeps_width=True)
    x = x._replace(is_shared=True)
    centred = mapped("$0,$1,subtract", [x, reduced("mean", x, axes, reading)], reading)
    if not attribute(term, "normalize_variance"):
        return centred
    centred = centred._replace(is_shared=True)
    variance = reduced("mean", mapped("$0,square", [centred], reading), axes, reading)
    return mapped(f"$0,$1,sqrt,{epsilon},add,divide", [centred, variance], reading)


def read_unit_length(term: Term, reading: Reading) -> Tensor:
    x = _floats(term.args[0], reading)._replace(is_shared=True)
    if not (axes := axes_in(numbers(term.args[1]), x)):
        raise Refusal("it names no axes")
    floor = f"{spelled(attribute(term, 'eps'))},{attribute(term, 'eps_mode').lower()}"
    return mapped(f"$0,$1,{floor},sqrt,divide", [x, reduced("sum", x, axes, reading, times=x)], reading)
