"""Terms that only move data, built in normal form. Views that undo each other cancel as they are built."""

import math
from collections.abc import Sequence
from itertools import accumulate

from .evaluate import elements, integers, uniform, value
from .functions import Fn
from .operations import Axes, Broadcast, Concat, Constant, Pick, Reshape, Reverse, Slice, Variable
from .pool import constant, make
from .term import ONE, ZERO, Dimensions, Integer, Term

Layout = Sequence[int | None]  # as in `Axes`
_TO_THE_END = 2**31 - 1


def axes(x: Term, layout: Layout) -> Term:
    if isinstance(x.op, Axes):
        return axes(x.args[0], [None if axis is None else x.op.layout[axis] for axis in layout])
    if len(layout) == len(x.shape) and all(
        axis == place or (axis is None and place not in layout) for place, axis in enumerate(layout)
    ):
        return x
    if (values := elements(x)) and len(values) == 1 and len(layout) <= 1:
        return integers(values if layout else values[0], x.dtype)
    if (
        isinstance(x.op, Constant) and None not in layout and len(layout) == len(x.shape)
    ):  # as OpenVINO may have folded it
        return constant(value(x).transpose([axis or 0 for axis in layout]))
    if isinstance(x.op, Slice) and x.op.axis not in layout and (start := _start_inside(x.op)):
        return axes(pick(x.args[0], x.op.axis, start), _without(x.op.axis, layout))
    shape = [ONE if axis is None else x.shape[axis] for axis in layout]
    return make(Axes(tuple(layout)), [x], x.dtype, shape)


def _start_inside(part: Slice) -> Integer | None:
    """Where a slice that is not empty begins, unless that may have been clamped."""
    start = part.start
    return start if start and part.step == 1 and ((start + 1).never_negative or part.stop == start + 1) else None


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
    """Swaps time, in front, with the batch behind it, and back. A sequence operation has time second."""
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
    if step == 1 and start == Integer(-1) and stop is None and x.op == Concat(axis) and x.args[-1].shape[axis] == ONE:
        return x.args[-1]
    if step == 1 and start and (part := _part_between(x, axis, start, stop or size)):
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
    return make(Slice(axis, start, stop, step), [x], x.dtype, _replaced(x.shape, axis, length))


def _walks_along(position: Integer, size: Integer) -> bool:
    """Whether a loop's counter leads it up from a place in the axis, or down from the last. It never is -1 then."""
    stride, first = _course(position)
    return counts_up(position) or (stride < 0 and first.equals(size - 1))


def counts_up(position: Integer) -> bool:
    """Whether a loop's counter leads it up from 0 or more."""
    stride, first = _course(position)
    return stride > 0 and first.never_negative


def _course(position: Integer) -> tuple[int, Integer]:
    """Its stride and its first value, if it follows one counter."""
    counters = [
        symbol.term for symbol, _ in position.factors if isinstance(symbol.term.op, Variable) and symbol.axis is None
    ]
    return position.split(counters[0]) if len(counters) == 1 else (0, ZERO)


def window(x: Term, axis: int, start: Integer, length: Integer) -> Term:
    """`length` positions from `start`, which the caller knows to exist."""
    if start == ZERO and length == x.shape[axis]:
        return x
    if part := _part_between(x, axis, start, start + length):
        return part
    if isinstance(x.op, Axes) and (inner := x.op.layout[axis]) is not None:
        return axes(window(x.args[0], inner, start, length), x.op.layout)
    if isinstance(x.op, Reverse) and x.op.axis == axis and start == ZERO:
        source, *lengths = x.args
        if x.op.rows is None:
            skipped = ZERO if length.equals(source.shape[axis]) else source.shape[axis] - length
            return reverse(window(source, axis, skipped, length), axis)
        if length.equals(x.shape[axis]) or all_equal(lengths[0], length):
            return reverse_rows(window(source, axis, start, length), axis, x.op.rows, lengths[0])
    shape = _replaced(x.shape, axis, length)
    return make(Slice(axis, start, start + length, exact=True), [x], x.dtype, shape)


def pick(x: Term, axis: int, position: Integer) -> Term:
    values, index = elements(x), position.constant
    if values is not None and index is not None and -len(values) <= index < len(values):
        return integers(values[index], x.dtype)
    if isinstance(x.op, Axes) and (inner := x.op.layout[axis]) is not None:
        return axes(pick(x.args[0], inner, position), _without(inner, x.op.layout))
    if isinstance(x.op, Axes) and index in (0, -1):
        return axes(x, [kept for kept in range(len(x.shape)) if kept != axis])
    if x.op == Reverse(axis):
        if position == x.shape[axis] - 1:
            return pick(x.args[0], axis, ZERO)
        if index is not None:
            return pick(x.args[0], axis, Integer(-1 - index + ((x.shape[axis].constant or 0) if index >= 0 else 0)))
    if isinstance(x.op, Broadcast):
        source = with_rank(x.args[0], len(x.shape))
        part = pick(source, axis, ZERO if source.shape[axis].static == 1 else position)
        if source.shape[axis].static == 1 or source.shape[axis].equals(x.shape[axis]):
            return broadcast(part, [*x.shape[:axis], *x.shape[axis + 1 :]])
    if x.op == Concat(axis) and index is not None and (found := _part_at(x.args, axis, index)):
        return pick(found[0], axis, Integer(found[1]))
    return make(Pick(axis, position), [x], x.dtype, [*x.shape[:axis], *x.shape[axis + 1 :]])


def _part_between(joined: Term, axis: int, start: Integer, stop: Integer) -> Term | None:
    """The operands of a Concat that lie exactly between the bounds."""
    if joined.op != Concat(axis):
        return None
    offsets = list(accumulate((part.shape[axis] for part in joined.args), initial=ZERO))
    parts = joined.args[offsets.index(start) : offsets.index(stop)] if start in offsets and stop in offsets else ()
    return concat(parts, axis) if parts else None


def _part_at(parts: Sequence[Term], axis: int, index: int) -> tuple[Term, int] | None:
    for part in parts if index >= 0 else parts[::-1]:
        size = part.shape[axis].constant
        if size is None:
            break
        if -size <= index < size:
            return (part, index % size)
        index += -size if index >= 0 else size
    return None


def reverse(x: Term, axis: int) -> Term:
    if x.shape[axis] == ONE:
        return x
    if isinstance(x.op, Axes) and (inner := x.op.layout[axis]) is not None:
        return axes(reverse(x.args[0], inner), x.op.layout)
    if x.op == Reverse(axis):
        return x.args[0]
    return make(Reverse(axis), [x], x.dtype, x.shape)


def reverse_rows(x: Term, axis: int, rows: int, lengths: Term) -> Term:
    """Reverses the first lengths[i] positions along `axis` of row i along `rows`."""
    lengths = without_integer_casts(lengths)
    if all_equal(lengths, x.shape[axis]):
        return reverse(x, axis)
    if (
        isinstance(x.op, Axes)
        and (inner := x.op.layout[axis]) is not None
        and (across := x.op.layout[rows]) is not None
    ):
        return axes(reverse_rows(x.args[0], inner, across, lengths), x.op.layout)
    if x.op == Reverse(axis, rows) and x.args[1] is lengths:
        return x.args[0]
    return make(Reverse(axis, rows), [x, lengths], x.dtype, x.shape)


def without_integer_casts(x: Term) -> Term:
    while x.fn is Fn.CONVERT and {x.dtype, x.args[0].dtype} == {"i32", "i64"}:
        x = x.args[0]
    return x


def all_equal(lengths: Term, size: Integer) -> bool:
    while isinstance(lengths.op, Broadcast):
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
    return make(Concat(axis), parts, first.dtype, shape)


def _best_known(equal_sizes: Sequence[Integer]) -> Integer:
    return min(equal_sizes, key=lambda size: (size.static is None, size.constant is not None))


def shared_permutation(terms: Sequence[Term]) -> tuple[int, ...] | None:
    """The layout by which all of them are transposed."""
    op = terms[0].op
    if not isinstance(op, Axes) or not all(term.op == op and term.args[0].rank == len(op.layout) for term in terms):
        return None
    order = tuple(axis for axis in op.layout if axis is not None)
    return order if order == op.layout else None


def untransposed(term: Term) -> Term:
    return term.args[0] if shared_permutation([term]) else term


def broadcast(x: Term, shape: Sequence[Integer]) -> Term:
    if tuple(shape) == x.shape:
        return x
    if len(shape) == 1 and shape[0].constant in range(9) and len(values := elements(x) or ()) == 1:
        return integers(values * shape[0].offset, x.dtype)
    return make(Broadcast(tuple(shape)), [x.args[0] if isinstance(x.op, Broadcast) else x], x.dtype, shape)


def reshape(x: Term, shape: Sequence[Integer | None], *, literal: bool = False) -> Term:
    """One size may be None, for whatever is left. A `literal` one stays even where today's shapes make it idle."""
    if isinstance(x.op, Reshape):
        x = x.args[0]
    if x.ranked and not literal and (layout := _unit_layout(x.shape, shape)) is not None:
        return axes(x, layout)
    sizes = [size if size is not None else _left_over(x, shape) for size in shape]
    return make(Reshape(tuple(shape)), [x], x.dtype, sizes)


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
