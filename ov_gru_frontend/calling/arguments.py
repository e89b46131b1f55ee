"""Copies a call's arrays into buffers that stay, as OpenVINO's own handling takes longer than a small model."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import openvino as ov

from ..terms.term import NUMPY_TYPES, Array

Shape = tuple[int, ...]


class Arguments:
    def __init__(self, inputs: Sequence[ov.ConstOutput], new_buffer: Callable[[int, Shape], Array]) -> None:
        """`new_buffer` is told the input's place whenever that gets another shape."""
        self._new_buffer = new_buffer
        self._keys: list[list[Hashable]] = [[index, port, *port.get_names()] for index, port in enumerate(inputs)]
        if len(self._keys) == 1:
            self._keys[0].append(None)  # that of an array on its own
        self._indices = {key: index for index, keys in enumerate(self._keys) for key in keys}
        self._bounds = [_bounds_of(port) for port in inputs]
        self._buffers: dict[Hashable, Array] = {}

    def forget(self) -> None:
        self._buffers.clear()

    def filled(self, inputs: Any) -> bool:
        """False unless all are arrays that their inputs take."""
        kind = type(inputs)
        pairs = inputs.items() if kind is dict else enumerate(inputs) if kind in (list, tuple) else ((None, inputs),)
        for key, value in pairs:
            if type(value) is not np.ndarray:
                return False
            buffer = self._buffers.get(key)
            if buffer is None or buffer.shape != value.shape:
                buffer = self._bind(key, value.shape)
                if buffer is None:
                    return False
            buffer[...] = value
        return True

    def _bind(self, key: Hashable, shape: Shape) -> Array | None:
        index = self._indices.get(key)
        if index is None or not self._bounds[index](shape):
            return None
        self._buffers.update(dict.fromkeys(self._keys[index], self._new_buffer(index, shape)))
        return self._buffers[key]


def _bounds_of(port: ov.ConstOutput) -> Callable[[Shape], bool]:
    allowed = port.get_partial_shape()
    is_numeric = port.get_element_type().get_type_name() in NUMPY_TYPES
    if not is_numeric or allowed.rank.is_dynamic:
        return lambda _: is_numeric
    ranges = [range(size.get_min_length(), size.get_max_length() % 2**63 + 1) for size in allowed]  # open is -1
    return lambda shape: len(shape) == len(ranges) and all(map(range.__contains__, ranges, shape))
