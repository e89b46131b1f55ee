"""Turns weights into tensors that own their memory, so that OpenVINO can free them without Python."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary, ref

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray

from ..algebra.affine import Floats
from ..layers.tensors import Weights
from ..weight_formats import WeightFormat

_Made = TypeVar("_Made")
_made: WeakKeyDictionary[Weights, dict[Hashable, Any]] = WeakKeyDictionary()


def made_once(owners: Sequence[Weights], kind: Hashable, make: Callable[[], _Made]) -> _Made:
    """An unrolled decoder lowers the same layers once for each step. Their constants share their memory."""
    known = _made.setdefault(owners[0], {})
    if (key := (kind, *map(ref, owners[1:]))) not in known:
        known[key] = make()
    return cast(_Made, known[key])


def converted(parts: Sequence[Floats], element_type: ov.Type) -> ov.Tensor:
    """The parts, joined along their first axis."""
    tensor = _joined(parts, ov.Type.f32)
    if element_type == ov.Type.f32:
        return tensor
    other, constant = ov.Tensor(element_type, tensor.shape), ops.constant(tensor.data, element_type)
    constant.get_tensor_view().copy_to(other)
    return other


def as_stored(parts: Sequence[NDArray[Any]], weight_format: WeightFormat) -> ov.Tensor:
    """The same for elements that have the format's bits."""
    return _joined(parts, getattr(ov.Type, weight_format.element_type), parts[0].dtype)


def _joined(parts: Sequence[NDArray[Any]], element_type: ov.Type, bits: Any = np.float32) -> ov.Tensor:
    tensor = ov.Tensor(element_type, [sum(map(len, parts)), *parts[0].shape[1:]])
    np.concatenate(parts, out=tensor.data.view(bits))
    return tensor
