"""The kernel's engine, through ctypes. That needs no build for each version of Python, and lets go of the GIL."""

import ctypes
import weakref
from collections.abc import Mapping, Sequence
from ctypes import c_char_p, c_int64, c_size_t, c_void_p
from functools import cache, partial
from itertools import accumulate, chain
from typing import Self

import numpy as np

from ..algebra.affine import Floats
from ..openvino_glue.library import extension_path

_ARGUMENTS = {
    "open": [c_char_p, c_char_p, c_char_p, c_void_p, c_void_p],
    "fork": [c_void_p, c_void_p],
    "close": [c_void_p],
    "plan": [c_void_p, c_void_p, c_size_t, c_size_t],
    "run": None,  # its arguments come as ctypes, and so skip a conversion
}


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(extension_path()))
    for name, arguments in _ARGUMENTS.items():
        function = getattr(library, f"ov_gru_{name}")
        function.argtypes, function.restype = arguments, None if name == "close" else c_char_p
    return library


def check(reason: bytes | None) -> None:
    if reason:
        raise RuntimeError(f"GRUKernel: {reason.decode()}")


def address_of(array: Floats) -> int:
    """Several times as fast as `array.ctypes.data`, for an array that may be written to."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array)) if array.size else 0  # type: ignore[arg-type]


class Engine:
    """For one thread at a time. `run` gives the reason if it fails."""

    def __init__(self, handle: c_void_p, input_ranks: Sequence[int], output_ranks: Sequence[int]) -> None:
        weakref.finalize(self, _library().ov_gru_close, handle).atexit = False  # another thread may still be in a call
        self._handle, self._ranks = handle, (input_ranks, output_ranks)
        self._input_axes, *ends = accumulate(output_ranks, initial=sum(input_ranks))
        self._output_axes = [slice(end - rank, end) for end, rank in zip(ends, output_ranks, strict=True)]
        self._axes = (c_int64 * (self._input_axes + sum(output_ranks)))()
        self._ports = (c_void_p * (len(input_ranks) + len(output_ranks)))()
        self.run = partial(_library().ov_gru_run, handle, self._ports)

    @classmethod
    def open(cls, program: Mapping[str, str], pools: Sequence[Floats], *ranks: Sequence[int]) -> Self:
        """`program` has a node's attributes, and the pools are in order in memory."""
        texts = [program[name].encode() for name in ("inputs", "layers", "outputs")]
        addresses, handle = (c_void_p * len(pools))(*(pool.ctypes.data for pool in pools)), c_void_p()
        check(_library().ov_gru_open(*texts, addresses, ctypes.byref(handle)))
        return cls(handle, *ranks)

    def fork(self) -> Self:
        """Another one with the same weights."""
        check(_library().ov_gru_fork(self._handle, ctypes.byref(handle := c_void_p())))
        return type(self)(handle, *self._ranks)

    def plan(self, inputs: Sequence[Floats], threads: int) -> list[Floats]:
        """Has each `run` read these arrays, and write those that it returns. The caller keeps all alive."""
        self._axes[: self._input_axes] = [*chain.from_iterable(array.shape for array in inputs)]
        check(_library().ov_gru_plan(self._handle, self._axes, self._input_axes, threads))
        outputs = [np.empty(self._axes[own], np.float32) for own in self._output_axes]
        self._ports[:] = [*map(address_of, inputs), *map(address_of, outputs)]
        return outputs

    def new_output(self, output: int) -> Floats:
        """Has `run` write to this array from now on."""
        array = np.empty(self._axes[self._output_axes[output]], np.float32)
        self._ports[len(self._ranks[0]) + output] = address_of(array)
        return array
