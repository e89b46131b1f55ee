"""Shorthands for the small nodes that every builder needs."""

from collections.abc import Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as ops

BEYOND_ANY_SIZE = 2**30  # and still an i32, which the CPU device makes of every integer


def integers(values: int | Sequence[int]) -> ov.Output:
    return ops.constant(np.array(values, np.int64)).output(0)


def scalar_like(value: float, like: ov.Output) -> ov.Output:
    return ops.constant(np.array(value), like.get_element_type()).output(0)


def as_type(x: ov.Output, dtype: str) -> ov.Output:
    return x if x.get_element_type().get_type_name() == dtype else ops.convert(x, dtype).output(0)


def squeeze(value: ov.Output, *axes: int) -> ov.Output:
    return ops.squeeze(value, integers(axes)).output(0) if axes else value


def unsqueeze(value: ov.Output, *axes: int) -> ov.Output:
    return ops.unsqueeze(value, integers(axes)).output(0) if axes else value


def time_first(value: ov.Output) -> ov.Output:
    """Swaps the batch and the time of a sequence, either way."""
    return ops.transpose(value, integers([1, 0, 2])).output(0)


def dimension(value: ov.Output, axis: int) -> ov.Dimension:
    shape = value.get_partial_shape()
    return shape[axis] if shape.rank.is_static else ov.Dimension()


def size_of(value: ov.Output, axis: int) -> ov.Output:
    """As a vector of one element."""
    return ops.gather(ops.shape_of(value), integers([axis]), integers(0)).output(0)


def up_to(value: ov.Output, stop: ov.Output, axis: int = 0) -> ov.Output:
    """`value[:stop]` along the axis, where `stop` is a vector of one element."""
    return ops.slice(value, integers([0]), stop, integers([1]), integers([axis])).output(0)


def zeros_for(x: ov.Output, *sizes: int) -> ov.Output:
    """[N, *sizes], with the rows and the type of x."""
    return ops.broadcast(scalar_like(0, x), ops.concat([size_of(x, 0), integers(sizes)], 0)).output(0)
