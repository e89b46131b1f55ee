"""The formats that W and R may be stored in, by the names that users give. docs/weight-formats.md compares them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import Error, one_of

Matrix = NDArray[np.floating[Any]]


class Stored(NamedTuple):
    elements: NDArray[Any]  # with the bits of the format's element type
    scales: NDArray[np.float32] = np.zeros(0, np.float32)


class WeightFormat(NamedTuple):
    name: str
    element_type: str  # OpenVINO's
    store: Callable[[Matrix], Stored] | None  # None leaves the weights as the model has them
    needs_kernel: bool  # whose arithmetic is then as narrow as the weights


def _as_f16(matrix: Matrix) -> Stored:
    largest, limits = np.abs(matrix).max(initial=0), np.finfo(np.float16)
    if largest > limits.max or 0 < largest < limits.smallest_normal:
        raise Error("its weights are too large or too small for f16. Choose another --weight_format.")
    return Stored(matrix.astype(np.float16))


def _as_bf16(matrix: Matrix) -> Stored:
    bits = matrix.astype(np.float32).view(np.uint32)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return Stored(np.where(np.isnan(matrix), 0x7FC0, nearest_even).astype(np.uint16))


def _as_int8(matrix: Matrix) -> Stored:
    """A weight is its code times its row's scale and its column's.

    Whichever scales are fitted first take the outliers: a row's one large weight, or the column of an input in a small
    unit. So both orders are tried.
    """
    if not matrix.size:
        return Stored(matrix.astype(np.int8))
    if not np.isfinite(matrix).all():
        raise Error("int8 cannot hold its weights, as some are infinite or NaN. Choose another --weight_format.")
    sizes = np.abs(matrix).astype(np.float64)
    rows, columns = min(_fitted(sizes), _fitted(sizes.T)[::-1], key=lambda pair: sum(map(_mean_logarithm, pair)))
    rows, columns = (rows / 127).astype(np.float32), columns.astype(np.float32)
    codes = np.rint(matrix / _divisors(columns) / _divisors(rows)[:, np.newaxis]).clip(-127, 127)
    return Stored(codes.astype(np.int8), np.concatenate([rows, columns]))


def _fitted(sizes: Matrix) -> tuple[Matrix, Matrix]:
    """The least scales for the rows, and then for the columns, whose products cover the sizes."""
    rows = sizes.max(axis=1)
    return rows, (sizes / _divisors(rows)[:, np.newaxis]).max(axis=0)


def _divisors(scales: Matrix) -> Matrix:
    return np.where(scales > 0, scales, 1).astype(np.float64)


def _mean_logarithm(scales: Matrix) -> float:
    return float(np.log(scales[scales > 0]).mean()) if scales.any() else 0


WEIGHT_FORMATS = {
    row.name: row
    for row in (
        WeightFormat("f32", "f32", None, needs_kernel=False),
        WeightFormat("f16", "f16", _as_f16, needs_kernel=False),
        WeightFormat("bf16", "bf16", _as_bf16, needs_kernel=True),
        WeightFormat("int8", "i8", _as_int8, needs_kernel=True),
    )
}
UNROUNDED = WEIGHT_FORMATS["f32"]


def find_format(name: str, target: str) -> WeightFormat:
    if one_of(WEIGHT_FORMATS, name, "weight format").needs_kernel and target != "kernel":
        raise Error(
            f"the {target} target cannot honour the weight format {name}, as OpenVINO's own operations widen such "
            'weights to compute with them. Choose f16, or target="kernel" (--target kernel).'
        )
    return WEIGHT_FORMATS[name]
