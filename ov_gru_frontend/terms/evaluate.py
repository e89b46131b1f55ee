"""The one evaluator of constant terms. It is lazy, as models arrive unfolded and most weights are of no interest."""

import math
from collections.abc import Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..errors import Refusal
from ..graph.walk import post_order
from ..openvino_glue.nodes import create_node
from .functions import Fn
from .operations import Axes, Broadcast, Concat, Dot, Elementwise, Integers, Native, Pick, Reshape, Reverse, Slice
from .pool import constant, make
from .term import INDEX_TYPES, NUMPY_TYPES, Array, Integer, Operation, Symbol, Term

_LONGEST_SHAPE = 8


def value(term: Term) -> Array:
    if term.array is None:
        for pending in post_order(term, lambda parent: [arg for arg in parent.args if arg.array is None]):
            pending.array = np.asarray(apply(pending, [value(arg) for arg in pending.args]))
    return np.asarray(term.array)


def apply(term: Term, inputs: Sequence[Array]) -> Array:
    """The term's operation on the given arrays."""
    x = inputs[0]
    match term.op:
        case Axes(layout):
            return rearranged(x, layout)
        case Slice(axis, start, stop, step):
            first, end = (None if bound is None else bound.static for bound in (start, stop))
            return np.asarray(x[(slice(None),) * axis + (slice(first, end, step),)])
        case Pick(axis, position) if position.static is not None and -x.shape[axis] <= position.static < x.shape[axis]:
            return np.asarray(x.take(position.static, axis))
        case Reverse(axis, None):
            return np.flip(x, axis)
        case Reverse(axis, rows):
            return _run(Native.of("ReverseSequence", seq_axis=axis, batch_axis=rows), inputs)
        case Concat(axis):
            return np.concatenate(inputs, axis)
        case Broadcast(shape):
            return np.broadcast_to(x, [size.offset for size in shape])
        case Reshape(sizes):
            return x.reshape([-1 if size is None else size.offset for size in sizes])
        case Dot(left, right):
            return np.tensordot(x, inputs[1], (left, right))
        case Elementwise(Fn.CONVERT) if term.dtype in NUMPY_TYPES:
            return x.astype(NUMPY_TYPES[term.dtype])
        case Native() as op:
            return _run(op, inputs)
    raise _no_value(term.op)


def rearranged(x: Array, layout: Sequence[int | None]) -> Array:
    kept = [axis for axis in layout if axis is not None]
    dropped = [axis for axis in range(x.ndim) if axis not in kept]
    return x.transpose(kept + dropped).reshape([1 if axis is None else x.shape[axis] for axis in layout])


def _run(op: Native, inputs: Sequence[Array]) -> Array:
    arrays = [np.array(array, order="C") for array in inputs]
    try:
        node = node_for(op, [ops.constant(array, shared_memory=array.ndim > 0) for array in arrays])
        outputs = [ov.Tensor(out.get_element_type(), out.get_partial_shape().get_min_shape()) for out in node.outputs()]
        if node.evaluate(outputs, [node.input_value(i).get_node().get_tensor_view() for i in range(len(arrays))]):
            return np.array(outputs[op.port].data)
    except RuntimeError:
        pass
    raise _no_value(op)


def _no_value(op: Operation) -> Refusal:
    return Refusal(f"a constant behind {op.name} cannot be evaluated")


def node_for(op: Native, inputs: Sequence[ov.Output | ov.Node]) -> ov.Node:
    return create_node(op.name, inputs, dict(op.attributes), op.opset)


def uniform(term: Term, *, up_to: float = math.inf) -> float | None:
    """The one value that fills the tensor. Constants of more than `up_to` elements are not looked at."""
    while (
        isinstance(term.op, Axes | Broadcast | Reshape)
        or term.native in ("Broadcast", "Reshape", "Tile")
        or (isinstance(term.op, Pick | Slice) and isinstance(term.args[0].op, Broadcast))
    ):
        term = term.args[0]
    if not term.is_constant or not term.ranked or math.prod(size or 0 for size in term.static_shape) > up_to:
        return None
    array = value(term)
    return float(array.flat[0]) if array.size and (array == array.flat[0]).all() else None


def elements(term: Term) -> tuple[Integer, ...] | None:
    """The values of an integer scalar, or of a vector as short as a shape."""
    if isinstance(term.op, Integers):
        return term.op.values
    if term.dtype not in INDEX_TYPES or term.rank not in (0, 1):
        return None
    if term.is_constant and all(size is not None and size <= _LONGEST_SHAPE for size in term.static_shape):
        return tuple(Integer(int(item)) for item in value(term).flat)
    return (Integer.of(Symbol(term)),) if term.rank == 0 else None


def static_elements(term: Term) -> list[int] | None:
    values = [item.static for item in elements(term) or ()]
    return None if elements(term) is None or None in values else [item or 0 for item in values]


def integers(values: Integer | Sequence[Integer], dtype: str = "i64") -> Term:
    """The inverse of `elements`."""
    shape = () if isinstance(values, Integer) else (len(values),)
    items = (values,) if isinstance(values, Integer) else tuple(values)
    if not any(item.factors for item in items):
        return constant(np.array([item.offset for item in items]).astype(NUMPY_TYPES[dtype]).reshape(shape))
    if not shape and (scalar := items[0].scalar) and scalar.dtype == dtype:
        return scalar
    return make(Integers(items, not shape), (), dtype, [Integer(size) for size in shape])


def scalar(term: Term) -> Integer | None:
    """The value of an integer tensor of one element."""
    values = elements(term)
    return values[0] if values is not None and len(values) == 1 else None
