"""A value that masked steps repeat, for all steps at once: each takes the last live value, or the initial one."""

from ...errors import Refusal
from ...terms import views
from ...terms.arithmetic import convert, count_up, elementwise
from ...terms.functions import Fn
from ...terms.operations import Native
from ...terms.pool import constant, make
from ...terms.term import Integer, Term


def repeated(live: Term, flags: Term, axis: int | None, initial: Term, *, held: Term | None) -> Term:
    """All have time in front. `held`, if known, already repeats the last live value once there has been one."""
    if live.rank == 2 and axis in (-1, None) and initial.rank == 1:  # a number for each row, such as its length so far
        column = repeated(views.expand(live, 2), flags, axis and -2, views.expand(initial, 1), held=None)
        return views.axes(column, [0, 1])
    if live.rank != 3 or axis not in (-2, None) or len(initial.shape) > 2:
        raise Refusal("masked steps repeat a value that is not a batch of vectors")
    flags = views.axes(flags, [1 if flags.rank == 2 else None, 0])
    seen = _running_sum(convert(flags, "i32"))
    values = views.move_axis(held or live, 0, 1)
    if held is None:
        values = _last_live(values, views.broadcast(flags, values.shape[:2]), views.broadcast(seen, values.shape[:2]))
    started = views.expand(elementwise(Fn.GREATER, seen, constant(0, "i32")), 2)
    start = views.expand(views.with_rank(initial, 2), 1)
    return views.move_axis(elementwise(Fn.SELECT, started, values, start), 0, 1)


def _running_sum(counts: Term) -> Term:
    return make(Native.of("CumSum", exclusive=False, reverse=False), [counts, constant(1)], counts.dtype, counts.shape)


def _last_live(values: Term, flags: Term, seen: Term) -> Term:
    """Notes where the n-th live step of each row is, then looks up the `seen`-th."""
    rows, steps = flags.shape
    zero, along_time = constant(0, "i32"), constant(1)
    slots = elementwise(Fn.SELECT, flags, seen, zero)  # masked steps all go to slot 0, whose value is never used
    positions = views.broadcast(count_up(steps, "i32"), flags.shape)
    empty = views.broadcast(zero, [rows, steps + Integer(1)])
    noted = make(
        Native.of("ScatterElementsUpdate", "opset3"), [empty, slots, positions, along_time], "i32", empty.shape
    )
    return _by_rows(values, _by_rows(noted, seen))


def _by_rows(table: Term, places: Term) -> Term:
    """Not Gather, which crashes the CPU device at a static batch of 1."""
    shape = [*places.shape, *table.shape[2:]]
    return make(Native.of("GatherND", batch_dims=1), [table, views.expand(places, 2)], table.dtype, shape)
