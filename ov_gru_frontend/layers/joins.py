"""The copies that no view can stand for: concatenation, padding, and putting elements in another order."""

from collections.abc import Sequence

from ..errors import Refusal
from ..terms.operations import Concat
from ..terms.term import Term
from .reading import Reading, attribute, filled, numbers
from .sizes import ONE, ZERO, Size, combined
from .tensors import Layer, Tensor, runs_of, table_axes


def packed(x: Tensor, order: Sequence[int]) -> Tensor:
    """With its axes in this order in memory. The kernel leaves the copy out at sizes where they are so already."""
    long = [axis for axis in order if x.shape[axis] != ONE]
    table = x.over(table_axes([x], long, 3))
    result = Tensor.of(Layer("join", (table,), table.shape).result(), x.shape, order)
    return result._replace(is_rounded=x.is_rounded)


def innermost(x: Tensor, axes: Sequence[int]) -> Tensor:
    """With these axes as one run of stride 1, in this order."""
    if x.transposed(axes).is_in_order():
        return x
    return packed(x, [*x.order(axis for axis in range(x.rank) if axis not in axes), *axes])


def joined(parts: Sequence[Tensor], axis: int, reading: Reading, order: Sequence[int] | None = None) -> Tensor:
    parts = [part for part in parts if part.shape[axis] != ZERO] or parts[:1]
    first = min(parts, key=lambda part: part.strides.count(ZERO))
    for other in (other for other in range(first.rank) if other != axis):
        size = min((part.shape[other] for part in parts), key=lambda size: size.fixed is None)
        for part in parts:
            reading.require(part.shape[other], size)
        parts = [part.along(other, size) for part in parts]
    if len(parts) == 1:
        return parts[0]

    shape = parts[0].along(axis, combined("plus", *(part.shape[axis] for part in parts))).shape
    order = [own for own in (_order_with(first, axis) if order is None else order) if own == axis or shape[own] != ONE]
    before, behind = order[: order.index(axis)], order[order.index(axis) + 1 :]
    if len(runs_of(parts, behind)) > 2:
        parts = [packed(part, order) for part in parts]
    inner = runs_of(parts, behind)
    runs = [*table_axes(parts, before, 2 - len(inner)), [axis], *inner]
    table_shape = parts[0]._replace(shape=shape).over(runs).shape
    along = ("width", "steps", "rows")[len(inner)]
    layer = Layer("join", tuple(part.over(runs) for part in parts), table_shape, {"along": along})
    return Tensor.of(layer.result(), shape, order)._replace(is_rounded=any(part.is_rounded for part in parts))


def _order_with(x: Tensor, axis: int) -> list[int]:
    """An axis of size 1 has no place in memory, and goes before the next axis that has one."""
    order = x.order()
    if axis not in order:
        order.insert(next((order.index(own) for own in range(axis, x.rank) if own in order), len(order)), axis)
    return order


def side_by_side(x: Tensor) -> tuple[Tensor, ...]:
    """Along its last axis. A product reads the parts of a concatenation where they are."""
    if (layer := x.layer) and layer.kind == "join" and layer.settings.get("along") == "width":
        parts = [x.seen_through(source, but_width=True) for source in layer.sources]
        if all(part and part.shape[-1].fixed and part.has_unit_stride([x.rank - 1]) for part in parts):
            return tuple(filter(None, parts))
    return (x,)


def padded(
    x: Tensor, axis: int, ends: Sequence[Size], fill: Tensor, reading: Reading, order: Sequence[int] | None = None
) -> Tensor:
    front, back = (reading.broadcast(fill, x.along(axis, size).shape) for size in ends)
    return joined([front, x, back], axis, reading, order)


def read_concat(term: Term, reading: Reading) -> Tensor:
    assert isinstance(term.op, Concat)
    axis, parts = term.op.axis, [reading.tensor(arg) for arg in term.args]
    if axis + 1 == parts[0].rank:  # widths, which a product needs as numbers
        parts = [reading.with_width(part) for part in parts]
    return joined(parts, axis, reading)


def read_pad(term: Term, reading: Reading) -> Tensor:
    x, mode = reading.tensor(term.args[0]), attribute(term, "pad_mode").lower()
    fill = reading.tensor(term.args[3]) if len(term.args) > 3 else filled(0, ())
    for axis, (front, back) in enumerate(zip(numbers(term.args[1]), numbers(term.args[2]), strict=True)):
        if min(front, back) < 0 or fill.is_rounded:
            raise Refusal("it crops")
        if mode == "constant" or front == back == 0:
            x = padded(x, axis, [Size(front), Size(back)], fill, reading)
            continue
        size, skipped, step = x.shape[axis], int(mode == "reflect"), -int(mode != "edge")
        least = max(front, back) * -step + skipped or 1
        reading.require(combined("min", size, least), least)
        before = x.along(axis, Size(front), step, Size((front - 1 + skipped) * -step))
        x = joined(
            [before, x, x.along(axis, Size(back), step, size - 1 - skipped)], axis, reading, _order_with(x, axis)
        )
    return x
