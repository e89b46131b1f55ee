"""Turns the weights of cells and dense layers into constants."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, ref

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray
from openvino.op import Constant

from ..algebra.affine import Floats
from ..cells.cell import Cell
from ..cells.stack import Dense
from ..weight_formats import WeightFormat

Owner = TypeVar("Owner", bound=Cell | Dense)

# An unrolled decoder lowers the same layers once for each step. Their constants share their memory.
_tensors: WeakKeyDictionary[Cell | Dense, dict[Hashable, list[ov.Tensor]]] = WeakKeyDictionary()


def constants(owners: Sequence[Owner], layout: Callable[[Owner], Sequence[Floats]], like: ov.Output) -> list[ov.Output]:
    """New nodes for the arrays that `layout` makes of the owners, joined, with the element type of `like`."""
    element_type = like.get_element_type()

    def tensors() -> list[ov.Tensor]:
        columns = zip(*map(layout, owners), strict=True)
        return [converted(np.concatenate(parts) if parts[1:] else parts[0], element_type) for parts in columns]

    return shared_constants(owners, (layout, element_type.get_type_name()), tensors)


def shared_constants(owners: Sequence[Owner], kind: Hashable, make: Callable[[], list[ov.Tensor]]) -> list[ov.Output]:
    """New nodes for the tensors of this `kind`, which are made once for the same owners."""
    known = _tensors.setdefault(owners[0], {})
    key = kind, *map(ref, owners[1:])
    if key not in known:
        known[key] = make()
    return [Constant(tensor, shared_memory=True).output(0) for tensor in known[key]]


def converted(array: Floats, element_type: ov.Type) -> ov.Tensor:
    """A tensor that owns its memory, so that OpenVINO can free it without Python."""
    tensor, constant = ov.Tensor(element_type, array.shape), ops.constant(array, element_type)
    constant.get_tensor_view().copy_to(tensor)
    return tensor


def as_stored(elements: NDArray[Any], weight_format: WeightFormat) -> ov.Tensor:
    """The same for elements that have the format's bits."""
    tensor = ov.Tensor(getattr(ov.Type, weight_format.element_type), elements.shape)
    tensor.data.view(elements.dtype)[...] = elements
    return tensor
