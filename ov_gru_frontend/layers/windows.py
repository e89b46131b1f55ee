"""Windows as a view whose places overlap, and the pools that reduce them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import Refusal
from ..terms.term import Term
from .joins import innermost, padded
from .maps import mapped
from .reading import Reading, attribute, filled
from .reductions import reduced
from .sizes import ONE, ZERO, Size, combined
from .tensors import Tensor

# On a larger picture the device's blocked layouts gain more than a node costs. An open side counts as the usual one.
_LARGEST_PICTURE, _USUAL_SIDE = 2**16, 100


class Window(NamedTuple):
    """Along one axis."""

    size: int
    stride: int
    dilation: int
    front: Size  # of padding. A negative number crops
    back: Size


def windows_of(term: Term, x: Tensor, kernel: Sequence[int]) -> list[Window]:
    """As a convolution or a pool gives them."""
    mode, windows = attribute(term, "auto_pad").lower(), []
    for place, (size, length) in enumerate(zip(kernel, x.shape[2:], strict=True)):
        stride, dilation = setting(term, "strides", place), setting(term, "dilations", place, 1)
        ends = [Size(setting(term, side, place) * (mode != "valid")) for side in ("pads_begin", "pads_end")]
        if mode.startswith("same"):
            reach = (length + stride - 1) // stride * stride - stride + (size - 1) * dilation + 1
            total = combined("max", reach - length, 0)
            ends = [total // 2, total - total // 2][:: 1 if mode == "same_upper" else -1]
        windows.append(Window(size, stride, dilation, *ends))
    return windows


def setting(term: Term, name: str, place: int, otherwise: int = 0) -> int:
    return int(values[place]) if (values := attribute(term, name)) else otherwise


def check_size(x: Tensor, spatial: int, channels: int) -> None:
    if x.rank != 2 + spatial or spatial > 2:
        raise Refusal("it is over a volume")
    sides = [size.static or _USUAL_SIDE for size in x.shape[2:] if size.static != 1]
    if len(sides) > 1 and math.prod(sides) * channels > _LARGEST_PICTURE:
        raise Refusal("it is over a large picture")


def windowed(x: Tensor, windows: Sequence[Window], fill: float, reading: Reading) -> Tensor:
    """[N, C, *sizes] becomes [N, C, *places, *kernel], with the channels innermost in memory."""
    spatial = range(2, x.rank)
    order = [0, *(x.order(spatial) if ZERO not in x.strides[2:] else spatial), 1]
    order[1:1] = [axis for axis in spatial if axis not in order]
    for axis, (*_, front, back) in enumerate(windows, 2):
        cuts = [max(-(end.fixed or 0), 0) for end in (front, back)]
        x = padded(x, axis, [front + cuts[0], back + cuts[1]], filled(fill, ()), reading, order)
        x = x.along(axis, x.shape[axis] - sum(cuts), start=Size(cuts[0]))
    view = innermost(x, [1]).transposed([*range(x.rank), *spatial])
    for axis, (size, stride, dilation, *_) in enumerate(windows, 2):
        count = (x.shape[axis] - (size - 1) * dilation - 1 + stride) // stride
        view = view.along(axis, count, stride).along(axis + len(windows), Size(size), dilation)
    return view


def read_pool(term: Term, reading: Reading) -> Tensor:
    x, kernel = reading.tensor(term.args[0]), attribute(term, "kernel")
    if term.dtype != reading.real or attribute(term, "rounding_type").lower() != "floor":
        raise Refusal("it gives places, or takes part of a window")
    check_size(x, len(kernel), x.shape[1].static or 1)
    windows = windows_of(term, x, kernel)

    def pooled(function: str, x: Tensor, fill: float) -> Tensor:
        view = windowed(x, windows, fill, reading)
        return reduced(function, view, range(x.rank, view.rank), reading).transposed(range(x.rank))

    if term.native == "MaxPool":
        return pooled("max", x, -math.inf)
    if all(window.front == window.back == ZERO for window in windows) or not attribute(term, "exclude-pad"):
        return pooled("mean", x, 0)
    return mapped("$0,$1,divide", [pooled("sum", x, 0), pooled("sum", filled(1, [ONE, ONE, *x.shape[2:]]), 0)], reading)
