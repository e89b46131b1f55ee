"""Turns a cell's weights into constants."""

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino.op import Constant

from ..algebra.affine import Floats
from ..cells.cell import Cell

Layout = Callable[[Cell], Sequence[Floats]]

# An unrolled decoder lowers one cell once for each step. Its constants share their memory.
_tensors: WeakKeyDictionary[Cell, dict[tuple[Layout, str], list[ov.Tensor]]] = WeakKeyDictionary()


def constants(cells: Sequence[Cell], layout: Layout, like: ov.Output) -> list[ov.Output]:
    """New nodes for the arrays that `layout` makes of the cells, joined, with the element type of `like`."""
    element_type = like.get_element_type()
    known = _tensors.setdefault(cells[0], {}) if len(cells) == 1 else {}
    key = layout, element_type.get_type_name()
    if key not in known:
        columns = zip(*map(layout, cells), strict=True)
        known[key] = [_tensor(np.concatenate(parts) if parts[1:] else parts[0], element_type) for parts in columns]
    return [Constant(tensor, shared_memory=True).output(0) for tensor in known[key]]


def _tensor(array: Floats, element_type: ov.Type) -> ov.Tensor:
    """One that owns its memory, so that OpenVINO can free it without Python."""
    tensor, converted = ov.Tensor(element_type, array.shape), ops.constant(array, element_type)
    converted.get_tensor_view().copy_to(tensor)
    return tensor
