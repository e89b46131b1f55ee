"""Terms that only move data, built in normal form.

    axes        Transpose, Squeeze, Unsqueeze, and a Reshape that only adds or drops dimensions of 1
    slice       a range along one axis: Split, VariadicSplit, Slice, StridedSlice
    pick        one position along an axis, which goes
    reverse     a whole axis, or the first `lengths` positions of each row
    concat, broadcast, reshape

Views that undo each other cancel as they are built.
"""

import math
from collections.abc import Sequence

from .evaluate import elements, integers, uniform, value
from .pool import constant, make
from .term import ONE, ZERO, Dimensions, Integer, Term

Layout = Sequence[int | None]  # for each new axis the old one, or None for a new dimension of 1
_TO_THE_END = 2**31 - 1


def axes(x: Term, layout: Layout) -> Term:
    if x.op == "axes":
        return axes(x.args[0], [None if axis is None else x.attrs["layout"][axis] for axis in layout])
    if len(layout) == len(x.shape) and all(
        axis == place or (axis is None and place not in layout) for place, axis in enumerate(layout)
    ):
        return x
    if (values := elements(x)) and len(values) == 1 and len(layout) <= 1:
        return integers(values if layout else values[0], x.dtype)
    if x.op == "constant" and None not in layout and len(layout) == len(x.shape):  # as OpenVINO may have folded it
        return constant(value(x).transpose([axis or 0 for axis in layout]))
    if x.op == "slice" and x.attrs["axis"] not in layout and _starts_inside(x):
        gone = x.attrs["axis"]
        return axes(pick(x.args[0], gone, x.attrs["start"]), _without(gone, layout))
    shape = [ONE if axis is None else x.shape[axis] for axis in layout]
    return make("axes", [x], x.dtype, shape, layout=tuple(layout))


def _starts_inside(part: Term) -> bool:
    """Whether a slice that is not empty begins at `start`, rather than where that was clamped to."""
    start, stop = part.attrs["start"], part.attrs["stop"]
    return bool(part.attrs["step"] == 1 and ((start + 1).never_negative or stop == start + 1))


def _without(gone: int, layout: Layout) -> Layout:
    return [axis if axis is None or axis < gone else axis - 1 for axis in layout if axis != gone]


def expand(x: Term, axis: int) -> Term:
    return axes(x, [*range(axis), None, *range(axis, len(x.shape))])


def with_rank(x: Term, rank: int) -> Term:
    return axes(x, [*[None] * (rank - len(x.shape)), *range(len(x.shape))])


def move_axis(x: Term, source: int, destination: int) -> Term:
    layout = [axis for axis in range(len(x.shape)) if axis != source]
    layout.insert(destination, source)
    return axes(x, layout)


def inverse(permutation: Sequence[int]) -> list[int]:
    return [permutation.index(axis) for axis in range(len(permutation))]


def time_second(x: Term) -> Term:
    """Swaps time, in front, with the batch behind it, and back. GRUSequence has time second."""
    return move_axis(x, 0, 1) if len(x.shape) > 1 else x


def aligned_in_time(x: Term, rank: int) -> Term:
    """With the unit axes behind its first that broadcasting each step to `rank` axes would add."""
    return axes(x, [0, *[None] * (rank + 1 - len(x.shape)), *range(1, len(x.shape))])


def sliced(x: Term, axis: int, start: Integer | None, stop: Integer | None, step: int = 1) -> Term:
    """x[start:stop:step] along `axis`, by Python's rules."""
    size = x.shape[axis]
    if stop is not None and (stop.constant or 0) * step >= _TO_THE_END:
        stop = None
    if step == -1 and stop is None and start in (None, Integer(-1), size - 1):
        return reverse(x, axis)
    if step > 0:
        start, stop = start or ZERO, None if stop == size else stop
        if step == 1 and start == ZERO and stop is None:
            return x
        if step == 1 and stop == start + 1 and _walks_along(start, size):
            return expand(pick(x, axis, start), axis)
    if x.op == "concat" and step == 1 and start and (part := _part_between(x, axis, start, stop or size)):
        return part
    bounds = [bound for bound in (start, stop) if bound is not None]
    fixed = slice(start.static if start else None, stop.static if stop else None, step)
    if all(bound.constant is not None for bound in bounds) and (values := elements(x)) is not None:
        return integers(values[fixed], x.dtype)
    length: Integer | int | None = None
    if size.static is not None and all(bound.static is not None for bound in bounds):
        length = len(range(size.static)[fixed])
        if all(bound.constant is not None for bound in (size, *bounds)):
            length = Integer(length)
    elif step == 1 and stop == size - 1 and start == ZERO:
        stop = Integer(-1)
    return make("slice", [x], x.dtype, _replaced(x.shape, axis, length), axis=axis, start=start, stop=stop, step=step)


def _walks_along(position: Integer, size: Integer) -> bool:
    """Whether a loop's counter leads it up from a place in the axis, or down from the last. It never is -1 then."""
    counters = [symbol.term for symbol, _ in position.factors if symbol.term.op == "variable" and symbol.axis is None]
    stride, first = position.split(counters[0]) if len(counters) == 1 else (0, ZERO)
    return first.never_negative if stride > 0 else stride < 0 and first.equals(size - 1)


def window(x: Term, axis: int, start: Integer, length: Integer) -> Term:
    """`length` positions from `start`, which the caller knows to exist."""
    if start == ZERO and length == x.shape[axis]:
        return x
    if x.op == "concat" and (part := _part_between(x, axis, start, start + length)):
        return part
    if x.op == "axes" and (inner := x.attrs["layout"][axis]) is not None:
        return axes(window(x.args[0], inner, start, length), x.attrs["layout"])
    if x.op == "reverse" and x.attrs["axis"] == axis and start == ZERO:
        source, *lengths = x.args
        if not lengths:
            skipped = ZERO if length.equals(source.shape[axis]) else source.shape[axis] - length
            return reverse(window(source, axis, skipped, length), axis)
        if length.equals(x.shape[axis]) or all_equal(lengths[0], length):
            return reverse_rows(window(source, axis, start, length), axis, x.attrs["rows"], lengths[0])
    shape = _replaced(x.shape, axis, length)
    return make("slice", [x], x.dtype, shape, axis=axis, start=start, stop=start + length, step=1, exact=True)


def pick(x: Term, axis: int, position: Integer) -> Term:
    values, index = elements(x), position.constant
    if values is not None and index is not None and -len(values) <= index < len(values):
        return integers(values[index], x.dtype)
    if x.op == "axes" and (inner := x.attrs["layout"][axis]) is not None:
        return axes(pick(x.args[0], inner, position), _without(inner, x.attrs["layout"]))
    if x.op == "axes" and index in (0, -1):
        return axes(x, [kept for kept in range(len(x.shape)) if kept != axis])
    if x.op == "reverse" and len(x.args) == 1 and x.attrs["axis"] == axis:
        if position == x.shape[axis] - 1:
            return pick(x.args[0], axis, ZERO)
        if index is not None:
            return pick(x.args[0], axis, Integer(-1 - index + ((x.shape[axis].constant or 0) if index >= 0 else 0)))
    if x.op == "broadcast":
        source = with_rank(x.args[0], len(x.shape))
        part = pick(source, axis, ZERO if source.shape[axis].static == 1 else position)
        if source.shape[axis].static == 1 or source.shape[axis].equals(x.shape[axis]):
            return broadcast(part, [*x.shape[:axis], *x.shape[axis + 1 :]])
    if x.op == "concat" and x.attrs["axis"] == axis and index is not None and (found := _part_at(x, index)):
        return pick(found[0], axis, Integer(found[1]))
    return make("pick", [x], x.dtype, [*x.shape[:axis], *x.shape[axis + 1 :]], axis=axis, position=position)


def _part_between(joined: Term, axis: int, start: Integer, stop: Integer) -> Term | None:
    offset = ZERO
    for part in joined.args if axis == joined.attrs["axis"] else ():
        if (offset, offset + part.shape[axis]) == (start, stop):
            return part
        offset += part.shape[axis]
    return None


def _part_at(joined: Term, index: int) -> tuple[Term, int] | None:
    for part in joined.args if index >= 0 else ():
        size = part.shape[joined.attrs["axis"]].constant
        if size is None:
            break
        if index < size:
            return part, index
        index -= size
    return None


def reverse(x: Term, axis: int) -> Term:
    if x.shape[axis] == ONE:
        return x
    if x.op == "axes":
        return axes(reverse(x.args[0], x.attrs["layout"][axis]), x.attrs["layout"])
    if x.op == "reverse" and len(x.args) == 1 and x.attrs["axis"] == axis:
        return x.args[0]
    return make("reverse", [x], x.dtype, x.shape, axis=axis)


def reverse_rows(x: Term, axis: int, rows: int, lengths: Term) -> Term:
    """Reverses the first lengths[i] positions along `axis` of row i along `rows`."""
    lengths = without_integer_casts(lengths)
    if all_equal(lengths, x.shape[axis]):
        return reverse(x, axis)
    if x.op == "axes" and None not in (layout := x.attrs["layout"], layout[axis], layout[rows]):
        return axes(reverse_rows(x.args[0], layout[axis], layout[rows], lengths), layout)
    if x.op == "reverse" and x.args[1:] == (lengths,) and x.attrs == {"axis": axis, "rows": rows}:
        return x.args[0]
    return make("reverse", [x, lengths], x.dtype, x.shape, axis=axis, rows=rows)


def without_integer_casts(x: Term) -> Term:
    while x.op == "Convert" and {x.dtype, x.args[0].dtype} == {"i32", "i64"}:
        x = x.args[0]
    return x


def all_equal(lengths: Term, size: Integer) -> bool:
    while lengths.op == "broadcast":
        lengths = lengths.args[0]
    if lengths.is_constant and size.constant is not None:
        return uniform(lengths) == size.constant
    return set(elements(lengths) or ()) == {size}


def concat(parts: Sequence[Term], axis: int) -> Term:
    first = parts[0]
    if len(parts) == 1:
        return first
    values = [elements(part) for part in parts]
    if all(part is not None for part in values):
        return integers([item for part in values for item in part or ()], first.dtype)
    if layout := shared_permutation(parts):
        return axes(concat([part.args[0] for part in parts], layout[axis]), layout)
    shape = [_best_known([part.shape[place] for part in parts]) for place in range(len(first.shape))]
    shape[axis] = sum((part.shape[axis] for part in parts), ZERO)
    return make("concat", parts, first.dtype, shape, axis=axis)


def _best_known(equal_sizes: Sequence[Integer]) -> Integer:
    return min(equal_sizes, key=lambda size: (size.static is None, size.constant is not None))


def shared_permutation(terms: Sequence[Term]) -> tuple[int, ...] | None:
    """The layout by which all of them are transposed."""
    layout = terms[0].attrs.get("layout")
    if layout is None or None in layout:
        return None
    alike = all(term.op == "axes" and term.attrs["layout"] == layout for term in terms)
    return tuple(layout) if alike and all(term.args[0].rank == len(layout) for term in terms) else None


def broadcast(x: Term, shape: Sequence[Integer]) -> Term:
    if tuple(shape) == x.shape:
        return x
    if len(shape) == 1 and shape[0].constant in range(9) and len(values := elements(x) or ()) == 1:
        return integers(values * shape[0].offset, x.dtype)
    return make("broadcast", [x.args[0] if x.op == "broadcast" else x], x.dtype, shape, shape=tuple(shape))


def reshape(x: Term, shape: Sequence[Integer | None]) -> Term:
    """One size may be None, for whatever is left."""
    if x.op == "reshape":
        x = x.args[0]
    if x.ranked and (layout := _unit_layout(x.shape, shape)) is not None:
        return axes(x, layout)
    sizes = [size if size is not None else _left_over(x, shape) for size in shape]
    return make("reshape", [x], x.dtype, sizes, shape=tuple(shape))


def _unit_layout(old: Sequence[Integer], new: Sequence[Integer | None]) -> Layout | None:
    fixed = all(size is not None and size.constant is not None for size in new)
    # A batch that is 1 only today must stay an axis, unless the new shape would not follow it anyway.
    kept = [axis for axis, size in enumerate(old) if (size.static if fixed else size.constant) != 1]
    places = [place for place, size in enumerate(new) if size != ONE]
    if fixed and len(old) == len(new) and all(size and size.equals(was) for size, was in zip(new, old, strict=True)):
        return range(len(old))
    if len(kept) != len(places):
        return [None] * len(new) if not kept and [new[place] for place in places] == [None] else None
    origin = dict(zip(places, kept, strict=True))
    unproven = [place for place, axis in origin.items() if not (new[place] and old[axis].equals(new[place] or ZERO))]
    # The number of elements forces the last one.
    return [origin.get(place) for place in range(len(new))] if len(unproven) <= 1 else None


def _left_over(x: Term, shape: Sequence[Integer | None]) -> int | None:
    old, new = list(x.shape), [size for size in shape if size is not None]
    for size in set(old) & set(new):
        old.remove(size)
        new.remove(size)
    if not x.ranked or any(not size.static for size in (*old, *new)):
        return None
    return math.prod(size.static or 1 for size in old) // math.prod(size.static or 1 for size in new)


def _replaced(shape: Sequence[Integer], axis: int, size: Integer | int | None) -> Dimensions:
    return [*shape[:axis], size, *shape[axis + 1 :]]
