"""Carried values that only collect what the steps give: a TensorArray, a growing Concat, a running sum."""

from functools import partial
from typing import NamedTuple

from ...errors import Refusal
from ...terms import views
from ...terms.arithmetic import common_size, extreme
from ...terms.evaluate import scalar, uniform
from ...terms.functions import Fn
from ...terms.operations import Broadcast, Concat, Native, Slice
from ...terms.pool import constant, make
from ...terms.term import ONE, ZERO, Integer, Term
from .body import Body
from .closed_forms import Carried
from .vectorise import Vectoriser


class Write(NamedTuple):
    """buffer[position] = value"""

    position: Integer
    value: Term


def write_of(carried: Carried, body: Body) -> Write | None:
    return _scattered(carried, body) or _spliced(carried)


def _spliced(carried: Carried) -> Write | None:
    """TensorFlow Lite writes `concat(buffer[:position], [value], buffer[position + 1:])`."""
    buffer, update = carried.variable, carried.following
    if update.op != Concat(0) or len(update.args) != 3:
        return None
    before, row, after = update.args
    position = before.op.stop if isinstance(before.op, Slice) else None
    if position is None or row.shape[0].static != 1 or buffer in row.reads:
        return None
    if before is not views.sliced(buffer, 0, ZERO, position) or after is not views.sliced(
        buffer, 0, position + 1, None
    ):
        return None
    return Write(position, views.axes(row, range(1, len(row.shape))))


def _scattered(carried: Carried, body: Body) -> Write | None:
    buffer, update = carried.variable, carried.following
    if update.native != "ScatterUpdate" or not buffer.shape or scalar(update.args[3]) != ZERO:
        return None
    data, index, value = update.args[:3]
    position = scalar(index)
    if position is None or not value.ranked or buffer in value.reads:
        return None
    # OpenVINO learns the shape of an element from the first write, and lengthens a TensorArray of dynamic size.
    data = _before_lengthening(data, position)
    if isinstance(data.op, Broadcast) and any(map(data.shape[0].equals, _same_lengths(carried, body))):
        data = data.args[0]
    if data is not buffer:
        return None
    if position == buffer.shape[0] and carried.initial.shape[0].static == 0:  # `write(size(), value)` appends
        position = body.t
    return Write(position, views.axes(value, range(1, len(value.shape))) if index.shape else value)


def _before_lengthening(data: Term, position: Integer) -> Term:
    is_padded = data.op == Concat(0) and len(data.args) == 2 and uniform(data.args[1]) == 0
    is_enough = is_padded and data.shape[0] == extreme(Fn.MAXIMUM, data.args[0].shape[0], position + 1)
    return data.args[0] if is_enough else data


def _same_lengths(carried: Carried, body: Body) -> list[Integer]:
    """OpenVINO's optimiser takes a buffer's length from any tensor that has it."""
    length = carried.initial.shape[:1]
    buffers = [other for other in body.carried if other.following.native == "ScatterUpdate" and other.variable.shape]
    return [*length, *(other.variable.shape[0] for other in buffers if other.initial.shape[:1] == length)]


def filled(write: Write, initial: Term, body: Body, vectorise: Vectoriser) -> Term:
    """The buffer after the loop."""
    values, length = vectorise(write.value), initial.shape[0]
    written = partial(_filled, values=values, count=vectorise.count, t=body.t)
    if initial.native == "ScatterUpdate" and scalar(initial.args[3]) == ZERO and initial.args[1].rank == 1:
        blank, index, row = initial.args[:3]  # as `tf.scan` writes the element that it starts from
        if scalar(index) == ZERO and write.position == body.t + 1:
            shorter = blank if length.static else _before_lengthening(blank, ZERO)
            return views.concat([row, written(body.t, shorter, shorter.shape[0] - 1)], 0)
        if (scalar(index) or length).equals(length - 1) and (write.position + body.t + 2).equals(length):
            return views.concat([written(write.position, blank, length - 1), row], 0)
    return written(write.position, initial, length)


def _filled(position: Integer, initial: Term, length: Integer, *, values: Term, count: Integer, t: Integer) -> Term:
    is_whole = length.equals(count) or extreme(Fn.MAXIMUM, ZERO, length) == count
    if (position + t + 1).equals(length) and is_whole:
        return views.reverse(values, 0)
    if position != t:
        raise Refusal("the loop does not write its outputs step by step")
    if is_whole or length.static == 0:
        return values
    if uniform(initial) != 0:
        raise Refusal("the loop overwrites only a part of a tensor")
    unwritten = extreme(Fn.MAXIMUM, ZERO, length - count)
    return views.concat([values, views.broadcast(constant(0, values.dtype), [unwritten, *values.shape[1:]])], 0)


def accumulated(carried: Carried, vectorise: Vectoriser) -> Term | None:
    """The value after the loop of `total += value` or `all = concat(all, value)`."""
    current, following = carried.variable, carried.following
    others = [arg for arg in following.args if arg is not current]
    if len(following.args) != 2 or len(others) != 1 or current in others[0].reads:
        return None
    if following.fn is Fn.ADD:
        # The start is one more summand: OpenVINO's optimiser breaks an Add of one broadcast row and an empty batch.
        values = with_start(carried.initial, views.aligned_in_time(vectorise(others[0]), len(following.shape)))
        return make(Native.of("ReduceSum", keep_dims=False), [values, constant([0])], values.dtype, values.shape[1:])
    if not isinstance(following.op, Concat) or others[0].shape[axis := following.op.axis] != ONE:
        return None
    values = joined(vectorise(others[0]), axis)
    parts = (
        [carried.initial, values] if following.args[0] is current else [views.reverse(values, axis), carried.initial]
    )
    return views.concat([part for part in parts if part.shape[axis] != ZERO], axis)


def joined(values: Term, axis: int) -> Term:
    """The steps' values side by side along their own `axis`, which is 1 long."""
    if values.shape[axis + 1].static != 1:
        raise Refusal("the loop gives more than one output position in each step")
    return views.axes(values, [0 if place == axis else place + 1 for place in range(len(values.shape) - 1)])


def with_start(initial: Term, values: Term) -> Term:
    """The initial value, then the values after each step. Either may be one row against several in the other."""
    start = views.with_rank(initial, len(values.shape)).shape[1:]
    sizes = [common_size(pair) for pair in zip(values.shape[1:], start, strict=True)]
    return views.concat(
        [views.broadcast(initial, [ONE, *sizes]), views.broadcast(values, [values.shape[0], *sizes])], 0
    )
