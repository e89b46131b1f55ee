"""Finds an input projection that was made before the loop, so that its weights become the cell's.

    (x·W + b)[t]  =  x[t]·W + b

Left outside, it would reach the cell as an input 3H wide that an identity matrix multiplies.
"""

from collections.abc import Callable

from ..terms import views
from ..terms.arithmetic import dot, elementwise
from ..terms.term import Term

View = Callable[[Term], Term]  # moves leading axes, and takes a last axis of any width
_DEEPEST = 12


def projected_read(term: Term) -> Term | None:
    """A read from a sequence, spelled as a projection of a read."""
    return _through(term, lambda x: x, 0) if term.op == "pick" else None


def _through(x: Term, view: View, depth: int) -> Term | None:
    """view(x), with the view applied before the matrix product that x comes from."""
    if depth > _DEEPEST or not x.shape or not x.args or not all(arg.ranked for arg in x.args):
        return None
    source, last = x.args[0], len(x.args[0].shape) - 1
    if (move := _leading_move(x)) is not None:
        return _through(source, lambda inner: view(move(inner)), depth + 1)
    if x.op == "dot" and x.attrs["axes"][0] == (last,) and x.args[1].is_constant and x.args[1].rank == 2:
        operand = view(source)
        return dot(operand, x.args[1], [len(operand.shape) - 1], x.attrs["axes"][1])
    if x.op in ("Add", "Subtract", "Multiply") or (x.op == "concat" and x.attrs["axis"] == last):
        parts = [
            _vector(arg) if x.op != "concat" and _vector(arg) else _through(arg, view, depth + 1) for arg in x.args
        ]
        found = [part for part in parts if part]
        tensors = {arg.shape[:-1] for arg in x.args if not _vector(arg)}
        if len(found) == len(parts) and len(tensors) == 1:
            return views.concat(found, len(found[0].shape) - 1) if x.op == "concat" else elementwise(x.op, *found)
    if x.op == "slice" and x.attrs["axis"] == last and (whole := _through(source, view, depth + 1)):
        return views.sliced(whole, len(whole.shape) - 1, x.attrs["start"], x.attrs["stop"], x.attrs["step"])
    return None


def _vector(term: Term) -> Term | None:
    """A constant that varies along the last axis at most."""
    if not term.is_constant or any(size != 1 for size in term.static_shape[:-1]):
        return None
    return views.axes(term, range(len(term.shape))[-1:])


def _leading_move(x: Term) -> View | None:
    attrs, last = x.attrs, len(x.args[0].shape) - 1
    if last < 0 or last in (attrs.get("axis"), attrs.get("rows")):
        return None
    match x.op:
        case "pick":
            return lambda inner: views.pick(inner, attrs["axis"], attrs["position"])
        case "slice" if "exact" in attrs:
            return lambda inner: views.window(inner, attrs["axis"], attrs["start"], attrs["stop"] - attrs["start"])
        case "axes" if attrs["layout"][-1] == last:
            return lambda inner: views.axes(inner, attrs["layout"])
        case "reverse" if len(x.args) == 1:
            return lambda inner: views.reverse(inner, attrs["axis"])
        case "reverse":
            return lambda inner: views.reverse_rows(inner, attrs["axis"], attrs["rows"], x.args[1])
        case "reshape" if x.shape[-1].equals(x.args[0].shape[-1]):
            return lambda inner: views.reshape(inner, [*attrs["shape"][:-1], inner.shape[-1]])
    return None
