"""Turns the weights of cells and dense layers into constants."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar
from weakref import WeakKeyDictionary, ref

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino.op import Constant

from ..algebra.affine import Floats
from ..cells.cell import Cell
from ..cells.stack import Dense

Owner = TypeVar("Owner", bound=Cell | Dense)

# An unrolled decoder lowers the same layers once for each step. Their constants share their memory.
_tensors: WeakKeyDictionary[Cell | Dense, dict[Hashable, list[ov.Tensor]]] = WeakKeyDictionary()


def constants(owners: Sequence[Owner], layout: Callable[[Owner], Sequence[Floats]], like: ov.Output) -> list[ov.Output]:
    """New nodes for the arrays that `layout` makes of the owners, joined, with the element type of `like`."""
    element_type = like.get_element_type()
    known = _tensors.setdefault(owners[0], {})
    key = layout, element_type.get_type_name(), *map(ref, owners[1:])
    if key not in known:
        columns = zip(*map(layout, owners), strict=True)
        known[key] = [_tensor(np.concatenate(parts) if parts[1:] else parts[0], element_type) for parts in columns]
    return [Constant(tensor, shared_memory=True).output(0) for tensor in known[key]]


def _tensor(array: Floats, element_type: ov.Type) -> ov.Tensor:
    """One that owns its memory, so that OpenVINO can free it without Python."""
    tensor, converted = ov.Tensor(element_type, array.shape), ops.constant(array, element_type)
    converted.get_tensor_view().copy_to(tensor)
    return tensor
