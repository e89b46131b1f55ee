"""A convolution is a dense layer over its windows, or a weighted sum of them where each channel has its own."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from ..algebra.affine import Floats
from ..errors import Refusal
from ..terms.term import Term
from .dense import grouped_product, weights_of
from .reading import Reading, attribute, of_array
from .reductions import reduced
from .sizes import Size
from .tensors import Tensor
from .views import reshaped
from .windows import Window, check_size, setting, windowed, windows_of


def read_convolution(term: Term, reading: Reading) -> Tensor:
    x, weights = reading.tensor(term.args[0]), _grouped_weights(term, reading)
    groups, units, _, *kernel = weights.shape
    check_size(x, len(kernel), groups * units // math.prod(attribute(term, "strides")))
    return _convolved(x, weights, windows_of(term, x, kernel), term.args[1], reading)


def read_transposed_convolution(term: Term, reading: Reading) -> Tensor:
    """Result s·q + r is the sum of x[q - j] · w[s·j + r] over j: a plain convolution, with a unit for each phase r."""
    x, weights = reading.tensor(term.args[0]), _grouped_weights(term, reading).swapaxes(1, 2)
    groups, units, _, *kernel = weights.shape
    strides = attribute(term, "strides")
    check_size(x, len(kernel), groups * units * math.prod(strides))
    if len(term.args) > 2 or attribute(term, "auto_pad").lower() not in ("explicit", "notset"):
        raise Refusal("its padding follows from its result's size")

    windows, crops = [], []
    for place, (size, stride) in enumerate(zip(kernel, strides, strict=True)):
        dilation, front = setting(term, "dilations", place, 1), setting(term, "pads_begin", place)
        last = (size - 1) * dilation + setting(term, "output_padding", place) - setting(term, "pads_end", place)
        if min(stride, dilation) > 1 or front < 0:
            raise Refusal("it has a stride and a dilation")
        taps = math.ceil(size / stride)
        windows.append(Window(taps, 1, dilation, Size((taps - 1) * dilation - front // stride), Size(last // stride)))
        crops.append((Size(front % stride), (x.shape[2 + place] - 1) * stride + last + 1 - front))
        phases = np.moveaxis(weights, 3 + place, -1)
        phases = np.pad(phases, [*[(0, 0)] * (phases.ndim - 1), (0, taps * stride - size)])
        phases = phases.reshape(*phases.shape[:-1], taps, stride)[..., ::-1, :]
        phases = np.moveaxis(phases, [-1, -2], [1, 4 + place])
        weights = phases.reshape(groups, -1, *phases.shape[3:])

    y = _convolved(x, weights, windows, (term.args[1], term.op), reading)
    places, count = y.shape[2:], len(kernel)
    y = reshaped(y, [y.shape[0], *map(Size, (groups, *strides[::-1], units)), *places], reading)
    pairs = (axis for place in range(count) for axis in (3 + count + place, 1 + count - place))
    lengths = (size * stride for size, stride in zip(places, strides, strict=True))
    y = reshaped(y.transposed([0, *pairs, 1, 2 + count]), [y.shape[0], *lengths, Size(groups * units)], reading)
    for axis, (start, length) in enumerate(crops, 1):
        y = y.along(axis, length, start=start)
    return _channels_second(y)


def _grouped_weights(term: Term, reading: Reading) -> Floats:
    weights = weights_of(term.args[1], reading)
    return weights if str(term.native).startswith("Group") else weights[np.newaxis]


def _convolved(x: Tensor, weights: Floats, windows: Sequence[Window], key: Hashable, reading: Reading) -> Tensor:
    """The weights are [G, units, channels, *kernel]."""
    groups, units, channels, *kernel = weights.shape
    view = windowed(reading.fixed(x, 1, groups * channels), windows, 0, reading)
    places, window = [0, *range(2, x.rank)], range(x.rank, view.rank)
    if channels == 1 < groups:
        own = reading.once((key, "depthwise"), lambda: of_array(np.moveaxis(weights[:, :, 0], 0, -1)))
        view = view.transposed([0, 1, None, *range(2, view.rank)])
        own = own.transposed([own.rank - 1, 0, *[None] * len(kernel), *range(1, own.rank - 1)])
        view, own = reading.aligned([view, own])
        y = reduced("sum", view, [axis + 1 for axis in window], reading, times=own).transposed(range(x.rank + 1))
        return reshaped(y, [x.shape[0], Size(groups * units), *y.shape[3:]], reading)

    split = view.transposed([*places, 1, 1, *window])
    split = split.along(len(places), Size(groups), channels).along(len(places) + 1, Size(channels))
    # One that is wider than a step reads the signal itself, which a weight format would round.
    y = grouped_product(split, np.moveaxis(weights, 1, -1), key, reading, takes_format=math.prod(kernel) == 1)
    return _channels_second(reshaped(y, [*y.shape[:-2], Size(groups * units)], reading))


def _channels_second(y: Tensor) -> Tensor:
    return y.transposed([0, y.rank - 1, *range(1, y.rank - 1)])
