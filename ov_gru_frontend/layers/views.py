"""The terms that only choose and arrange elements."""

from ..errors import Refusal
from ..terms.operations import Axes, Broadcast, Integers, Pick, Range, Reshape, Reverse, Slice
from ..terms.term import Term
from .joins import packed
from .reading import Reading, attribute, filled
from .sizes import ONE, ZERO, Size, combined, product
from .tensors import Layer, Tensor, known_by


def read_axes(term: Term, reading: Reading) -> Tensor:
    assert isinstance(term.op, Axes)
    x = reading.tensor(term.args[0])
    for axis in set(range(x.rank)) - set(term.op.layout):
        reading.require(x.shape[axis], 1)
    return x.transposed(term.op.layout)


def read_slice(term: Term, reading: Reading) -> Tensor:
    op = term.op
    assert isinstance(op, Slice)
    x, step = reading.tensor(term.args[0]), op.step
    size = x.shape[op.axis]
    lowest, highest = (ZERO, size) if step > 0 else (Size(-1), size - 1)
    start, stop = (
        end if bound is None else combined("max", combined("min", _place(reading.size(bound), size), highest), lowest)
        for bound, end in zip((op.start, op.stop), (lowest, highest)[:: 1 if step > 0 else -1], strict=True)
    )
    if op.exact and op.start and op.stop:
        start, stop = reading.size(op.start), reading.size(op.stop)
        reading.require(combined("min", size, stop), stop)
    distance = stop - start if step > 0 else start - stop
    return x.along(op.axis, combined("max", (distance + abs(step) - 1) // abs(step), 0), step, start)


def read_pick(term: Term, reading: Reading) -> Tensor:
    assert isinstance(term.op, Pick)
    x, axis = reading.tensor(term.args[0]), term.op.axis
    place = _place(reading.size(term.op.position), x.shape[axis])
    reading.require(combined("max", combined("min", place, x.shape[axis] - 1), 0), place)
    reading.require(combined("min", x.shape[axis], 1), 1)
    return x.along(axis, ONE, start=place).transposed(own for own in range(x.rank) if own != axis)


def _place(index: Size, size: Size) -> Size:
    """A negative index counts from the end."""
    return index if index.never_negative else index + size * combined("min", combined("max", index * -1, 0), 1)


def read_reverse(term: Term, reading: Reading) -> Tensor:
    assert isinstance(term.op, Reverse)
    if term.op.rows is not None:
        raise Refusal("each row has a length of its own")
    x, axis = reading.tensor(term.args[0]), term.op.axis
    return x.along(axis, x.shape[axis], -1, x.shape[axis] - 1)


def read_broadcast(term: Term, reading: Reading) -> Tensor:
    x = reading.tensor(term.args[0])
    if isinstance(term.op, Broadcast):
        return reading.broadcast(x, [reading.size(size) for size in term.op.shape])
    if attribute(term, "mode").lower() != "bidirectional":
        raise Refusal("its axes are given")
    return reading.aligned([x, filled(0, reading.sizes(term.args[1]))])[0]


def read_tile(term: Term, reading: Reading) -> Tensor:
    x, repeats = reading.tensor(term.args[0]), reading.sizes(term.args[1])
    if not all(times.never_negative for times in repeats):
        raise Refusal("a count may be negative")
    x = x.transposed([*[None] * (len(repeats) - x.rank), *range(x.rank)])
    for axis, times in enumerate(repeats, x.rank - len(repeats)):
        spread = x.transposed([*range(axis), None, *range(axis, x.rank)]).along(axis, times)
        x = reshaped(spread, list(x.along(axis, x.shape[axis] * times).shape), reading)
    return x


def read_reshape(term: Term, reading: Reading) -> Tensor:
    x = reading.tensor(term.args[0])
    shape = _new_shape(term, x, reading)

    def counts(x: Tensor) -> tuple[Size, Size]:
        known = known_by(reading.conditions)
        return product(x.shape).given(known), product(filter(None, shape)).given(known)

    if None not in shape:
        return reshaped(x, [*filter(None, shape)], reading)
    if not Size.exactly_over(*counts(x)):
        x = reading.with_width(x)
    count, others = counts(x)
    rest = count.exactly_over(others) or combined("over", count, combined("max", others, 1))
    return reshaped(x, [size or rest for size in shape], reading)


def _new_shape(term: Term, x: Tensor, reading: Reading) -> list[Size | None]:
    if isinstance(term.op, Reshape):
        return [None if size is None else reading.size(size) for size in term.op.shape]
    sizes = reading.sizes(term.args[1])
    if not all(size.never_negative or size.fixed == -1 for size in sizes):
        raise Refusal("only a call shows which size is left open")
    kept = x.shape if attribute(term, "special_zero") else [ZERO] * len(sizes)
    return [None if size.fixed == -1 else kept[axis] if size == ZERO else size for axis, size in enumerate(sizes)]


def reshaped(x: Tensor, shape: list[Size], reading: Reading) -> Tensor:
    if all(size.fixed is not None for size in shape):
        x = reading.frozen(x)
    known = known_by(reading.conditions)
    x, shape = x.given(known), [size.given(known) for size in shape]
    reading.require(product(shape), product(x.shape))
    result = x.reshaped(shape) or packed(x, range(x.rank)).reshaped(shape)
    assert result
    return result


def read_integers(term: Term, reading: Reading) -> Tensor:
    """A size as a number, which is the sum of so many ones."""
    assert isinstance(term.op, Integers)
    size, *others = map(reading.size, term.op.values)
    if others or not size.never_negative:
        raise Refusal("it is no single size")
    layer = Layer("reduce", (filled(1, [ONE, size, ONE]),), (ONE,) * 3, {"f": "sum", "over": "steps"})
    return Tensor.of(layer.result(), [ONE] * len(term.shape))._replace(is_rounded=True)


def read_range(term: Term, reading: Reading) -> Tensor:
    assert isinstance(term.op, Range)
    size = reading.size(term.op.length)
    return Tensor.of(Layer("range", (), (size,), {"size": size}).result())
