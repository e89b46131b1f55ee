"""Convolutions and pools. Their windows are a view whose places overlap, which a product or a reduction then reads."""

import math
from collections.abc import Sequence

import numpy as np

from ..errors import Refusal
from ..terms.term import Term
from .dense import grouped_product, weights_of
from .joins import innermost, padded
from .maps import mapped
from .reading import Reading, attribute, filled, of_array
from .reductions import reduced
from .sizes import ONE, ZERO, Size, combined
from .tensors import Tensor
from .views import reshaped

# Beyond so many multiply-adds for each step of its first axis, the device's blocked layouts win on a picture.
_MOST_WORK_ON_A_PICTURE = 2**19


def read_convolution(term: Term, reading: Reading) -> Tensor:
    x, weights = reading.tensor(term.args[0]), weights_of(term.args[1], reading)
    weights = weights if term.native == "GroupConvolution" else weights[np.newaxis]
    groups, units, channels, *kernel = weights.shape
    if x.rank != 2 + len(kernel) or len(kernel) > 2:
        raise Refusal("it is over a volume")
    sides = [size.static or math.inf for size in x.shape[2:] if size.static != 1]
    if len(sides) > 1 and weights.size * min(sides) > _MOST_WORK_ON_A_PICTURE:
        raise Refusal("it is a large one over a picture")
    view = _windows(term, reading.fixed(x, 1, groups * channels), kernel, 0, reading)
    places, window = [0, *range(2, x.rank)], range(x.rank, view.rank)
    if channels == 1 < groups:  # each channel has windows of its own
        own = reading.once((term.args[1], "depthwise"), lambda: of_array(np.moveaxis(weights[:, :, 0], 0, -1)))
        view = view.transposed([0, 1, None, *range(2, view.rank)])
        own = own.transposed([own.rank - 1, 0, *[None] * len(kernel), *range(1, own.rank - 1)])
        view, own = reading.aligned([view, own])
        y = reduced("sum", view, [axis + 1 for axis in window], reading, times=own).transposed(range(x.rank + 1))
        return reshaped(y, [x.shape[0], Size(groups * units), *y.shape[3:]], reading)

    split = view.transposed([*places, 1, 1, *window])
    split = split.along(len(places), Size(groups), channels).along(len(places) + 1, Size(channels))
    # One that is wider than a step reads the signal itself, which a weight format would round.
    y = grouped_product(split, np.moveaxis(weights, 1, -1), term.args[1], reading, takes_format=math.prod(kernel) == 1)
    y = reshaped(y, [*y.shape[:-2], Size(groups * units)], reading)
    return y.transposed([0, y.rank - 1, *range(1, y.rank - 1)])


def read_pool(term: Term, reading: Reading) -> Tensor:
    x, kernel = reading.tensor(term.args[0]), attribute(term, "kernel")
    if (
        term.dtype != reading.real
        or attribute(term, "rounding_type").lower() != "floor"
        or x.rank != 2 + len(kernel)
        or x.rank > 4
    ):
        raise Refusal("it gives places, or takes part of a window")

    def pooled(function: str, x: Tensor, fill: float) -> Tensor:
        view = _windows(term, x, kernel, fill, reading)
        return reduced(function, view, range(x.rank, view.rank), reading).transposed(range(x.rank))

    if term.native == "MaxPool":
        return pooled("max", x, -math.inf)
    is_padded = any(end != ZERO for axis in range(len(kernel)) for end in _ends(term, x, kernel, axis))
    if not is_padded or not attribute(term, "exclude-pad"):
        return pooled("mean", x, 0)
    return mapped("$0,$1,divide", [pooled("sum", x, 0), pooled("sum", filled(1, [ONE, ONE, *x.shape[2:]]), 0)], reading)


def _windows(term: Term, x: Tensor, kernel: Sequence[int], fill: float, reading: Reading) -> Tensor:
    """[N, C, *sizes] becomes [N, C, *places, *kernel], with the channels innermost in memory."""
    spatial = range(2, x.rank)
    order = [0, *(x.order(spatial) if ZERO not in x.strides[2:] else spatial), 1]
    order[1:1] = [axis for axis in spatial if axis not in order]
    for axis, ends in [(axis, _ends(term, x, kernel, axis - 2)) for axis in spatial]:
        x = padded(x, axis, ends, filled(fill, ()), reading, order)
    view = innermost(x, [1]).transposed([*range(x.rank), *spatial])
    for place, size in enumerate(kernel):
        stride, dilation = attribute(term, "strides")[place], _dilation(term, place)
        count = (x.shape[2 + place] - (size - 1) * dilation - 1 + stride) // stride
        view = view.along(2 + place, count, stride).along(x.rank + place, Size(size), dilation)
    return view


def _dilation(term: Term, place: int) -> int:
    return int(dilations[place]) if (dilations := attribute(term, "dilations")) else 1


def _ends(term: Term, x: Tensor, kernel: Sequence[int], place: int) -> list[Size]:
    mode, stride, size = attribute(term, "auto_pad").lower(), attribute(term, "strides")[place], x.shape[2 + place]
    if mode == "valid":
        return [ZERO, ZERO]
    if not mode.startswith("same"):
        ends = [(attribute(term, side) or [0] * len(kernel))[place] for side in ("pads_begin", "pads_end")]
        if min(ends) < 0:
            raise Refusal("it crops")
        return [Size(end) for end in ends]
    reach = (size + stride - 1) // stride * stride - stride + (kernel[place] - 1) * _dilation(term, place) + 1
    total = combined("max", reach - size, 0)
    return [total // 2, total - total // 2][:: 1 if mode == "same_upper" else -1]
