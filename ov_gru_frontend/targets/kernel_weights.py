"""The inputs W, R and B of a GRUKernel."""

from collections.abc import Sequence

import numpy as np
import openvino as ov

from ..algebra.affine import Floats
from ..cells.cell import Cell
from ..cells.stack import Dense
from ..openvino_glue.marks import keep_precision
from ..weight_formats import WeightFormat
from .weights import as_stored, converted, shared_constants


def kernel_weights(owners: Sequence[Cell | Dense], like: ov.Output, weight_format: WeightFormat) -> list[ov.Output]:
    """Unrounded ones have the element type of `like`."""
    element_type = like.get_element_type()

    def tensors() -> list[ov.Tensor]:
        inputs, recurrents, biases = zip(*map(_arrays, owners), strict=True)
        if weight_format.store is None:
            return [converted(_joined(parts), element_type) for parts in (inputs, recurrents, biases)]
        w, r = ([weight_format.store(matrix) for matrix in matrices] for matrices in (inputs, recurrents))
        scales = [stored.scales for pair in zip(w, r, strict=True) for stored in pair]
        narrow = [as_stored(_joined([stored.elements for stored in parts]), weight_format) for parts in (w, r)]
        return [*narrow, converted(_joined([*biases, *scales]), ov.Type.f32)]

    weights = shared_constants(owners, (weight_format, element_type.get_type_name()), tensors)
    for joined, *parts in zip(weights, *map(_arrays, owners), strict=True) if owners[1:] else ():
        # Saving judges a constant as a whole, so among others a layer would lose the f32 that it keeps on its own.
        if any(map(_is_beyond_f16, parts)):
            keep_precision(joined.get_node())
    if weights[0].get_element_type().is_integral():  # any of the scales may be beyond f16
        keep_precision(weights[2].get_node())
    return weights


def _is_beyond_f16(array: Floats) -> bool:
    sizes, limits = np.abs(array[array != 0]), np.finfo(np.float16)
    return bool((sizes > limits.max).any() or 2 * (sizes < limits.smallest_normal).sum() > sizes.size)


def _arrays(owner: Cell | Dense) -> list[Floats]:
    return owner.packed() if isinstance(owner, Cell) else [owner.weights, np.zeros((0, 0), np.float32), owner.bias]


def _joined(parts: Sequence[Floats]) -> Floats:
    return np.concatenate([part.ravel() for part in parts]) if parts[1:] else parts[0].ravel()
