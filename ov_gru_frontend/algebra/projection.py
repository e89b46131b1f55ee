"""Finds an input projection that was made before the loop, so that its weights become the cell's.

    (x·W + b)[t]  =  x[t]·W + b

Left outside, it would reach the cell as an input 3H wide that an identity matrix multiplies.
"""

from collections.abc import Callable

from ..terms import views
from ..terms.arithmetic import dot, elementwise
from ..terms.functions import Fn
from ..terms.limits import Limit
from ..terms.operations import Axes, Concat, Dot, Pick, Reshape, Reverse, Slice
from ..terms.term import Integer, Term

View = Callable[[Term], Term]  # moves leading axes, and takes a last axis of any width


def projected_read(term: Term) -> Term | None:
    """A read from a sequence, spelled as a projection of a read."""
    return _through(term, lambda x: x, 0) if isinstance(term.op, Pick) else None


def _through(x: Term, view: View, depth: int) -> Term | None:
    """view(x), with the view applied before the matrix product that x comes from."""
    if not x.shape or not x.args or not all(arg.ranked for arg in x.args) or Limit.PROJECTION.stops(depth):
        return None
    source, last = x.args[0], len(x.args[0].shape) - 1
    if (move := _leading_move(x)) is not None:
        return _through(source, lambda inner: view(move(inner)), depth + 1)
    if isinstance(x.op, Dot) and x.op.left == (last,) and x.args[1].is_constant and x.args[1].rank == 2:
        operand = view(source)
        return dot(operand, x.args[1], [len(operand.shape) - 1], x.op.right)
    if x.fn in (Fn.ADD, Fn.SUBTRACT, Fn.MULTIPLY) or x.op == Concat(last):
        parts = [
            _vector(arg) if not isinstance(x.op, Concat) and _vector(arg) else _through(arg, view, depth + 1)
            for arg in x.args
        ]
        found = [part for part in parts if part]
        tensors = {arg.shape[:-1] for arg in x.args if not _vector(arg)}
        if len(found) == len(parts) and len(tensors) == 1:
            return views.concat(found, len(found[0].shape) - 1) if x.fn is None else elementwise(x.fn, *found)
    if isinstance(x.op, Slice) and x.op.axis == last and (whole := _through(source, view, depth + 1)):
        return views.sliced(whole, len(whole.shape) - 1, x.op.start, x.op.stop, x.op.step)
    return None


def _vector(term: Term) -> Term | None:
    """A constant that varies along the last axis at most."""
    if not term.is_constant or any(size != 1 for size in term.static_shape[:-1]):
        return None
    return views.axes(term, range(len(term.shape))[-1:])


def _leading_move(x: Term) -> View | None:
    last = len(x.args[0].shape) - 1
    match x.op:
        case Pick(axis, position) if axis < last:
            return lambda inner: views.pick(inner, axis, position)
        case Slice(axis, Integer() as start, Integer() as stop, exact=True) if axis < last:
            return lambda inner: views.window(inner, axis, start, stop - start)
        case Axes(layout) if layout[-1] == last:
            return lambda inner: views.axes(inner, layout)
        case Reverse(axis, None) if axis < last:
            return lambda inner: views.reverse(inner, axis)
        case Reverse(axis, int(rows)) if max(axis, rows) < last:
            return lambda inner: views.reverse_rows(inner, axis, rows, x.args[1])
        case Reshape(shape) if last >= 0 and x.shape[-1].equals(x.args[0].shape[-1]):
            return lambda inner: views.reshape(inner, [*shape[:-1], inner.shape[-1]])
    return None
