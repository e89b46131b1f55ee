"""The one evaluator of constant terms. It is lazy, as models arrive unfolded and most weights are of no interest."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..errors import Refusal
from ..graph.walk import post_order
from ..openvino_glue.nodes import create_node
from .pool import constant, make
from .term import INDEX_TYPES, NUMPY_TYPES, Array, Integer, Symbol, Term

_LONGEST_SHAPE = 8


def value(term: Term) -> Array:
    if term.array is None:
        for pending in post_order(term, lambda parent: [arg for arg in parent.args if arg.array is None]):
            pending.array = np.asarray(apply(pending, [value(arg) for arg in pending.args]))
    return np.asarray(term.array)


def apply(term: Term, inputs: Sequence[Array]) -> Array:
    """The term's operation on the given arrays."""
    x, attrs = inputs[0], term.attrs
    match term.op:
        case "axes":
            kept = [axis for axis in attrs["layout"] if axis is not None]
            dropped = [axis for axis in range(x.ndim) if axis not in kept]
            return x.transpose(kept + dropped).reshape(
                [1 if axis is None else x.shape[axis] for axis in attrs["layout"]]
            )
        case "slice":
            start, stop = (None if bound is None else bound.static for bound in (attrs["start"], attrs["stop"]))
            return np.asarray(x[(slice(None),) * attrs["axis"] + (slice(start, stop, attrs["step"]),)])
        case "pick" if -x.shape[attrs["axis"]] <= attrs["position"].static < x.shape[attrs["axis"]]:
            return np.asarray(x.take(attrs["position"].static, attrs["axis"]))
        case "reverse" if len(inputs) == 1:
            return np.flip(x, attrs["axis"])
        case "reverse":
            return _run("ReverseSequence", {"seq_axis": attrs["axis"], "batch_axis": attrs["rows"]}, inputs)
        case "concat":
            return np.concatenate(inputs, attrs["axis"])
        case "broadcast":
            return np.broadcast_to(x, [size.offset for size in term.shape])
        case "reshape":
            return x.reshape([-1 if size is None else size.offset for size in attrs["shape"]])
        case "dot":
            return np.tensordot(x, inputs[1], attrs["axes"])
        case "Convert" if term.dtype in NUMPY_TYPES:
            return x.astype(NUMPY_TYPES[term.dtype])
    return _run(term.op, dict(attrs), inputs)


def node_for(op: str, inputs: Sequence[ov.Output | ov.Node], attrs: Mapping[str, Any]) -> tuple[ov.Node, int]:
    own = {name: item for name, item in attrs.items() if name not in ("opset", "port")}
    return create_node(op, inputs, own, attrs.get("opset", "opset13")), attrs.get("port", 0)


def _run(op: str, attrs: dict[str, object], inputs: Sequence[Array]) -> Array:
    arrays = [np.array(array, order="C") for array in inputs]
    try:
        node, port = node_for(op, [ops.constant(array, shared_memory=array.ndim > 0) for array in arrays], attrs)
        outputs = [ov.Tensor(out.get_element_type(), out.get_partial_shape().get_min_shape()) for out in node.outputs()]
        if node.evaluate(outputs, [node.input_value(i).get_node().get_tensor_view() for i in range(len(arrays))]):
            return np.array(outputs[port].data)
    except RuntimeError:
        pass
    raise Refusal(f"a constant behind {op} cannot be evaluated")


def uniform(term: Term, *, up_to: float = math.inf) -> float | None:
    """The one value that fills the tensor. Constants of more than `up_to` elements are not looked at."""
    while term.op in ("broadcast", "axes", "reshape", "Broadcast", "Reshape", "Tile") or (
        term.op in ("pick", "slice") and term.args[0].op == "broadcast"
    ):
        term = term.args[0]
    if not term.is_constant or not term.ranked or math.prod(size or 0 for size in term.static_shape) > up_to:
        return None
    array = value(term)
    return float(array.flat[0]) if array.size and (array == array.flat[0]).all() else None


def elements(term: Term) -> tuple[Integer, ...] | None:
    """The values of an integer scalar, or of a vector as short as a shape."""
    if term.op == "integers":
        return tuple(term.attrs["values"])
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
    return make("integers", (), dtype, [Integer(size) for size in shape], values=items, rank=len(shape))


def scalar(term: Term) -> Integer | None:
    """The value of an integer tensor of one element."""
    values = elements(term)
    return values[0] if values is not None and len(values) == 1 else None
