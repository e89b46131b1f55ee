"""The weight ports of a GRUKernel. Each is a pool of all tensors that are stored alike, as every port slows a call."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import openvino as ov
from numpy.typing import NDArray
from openvino.op import Constant

from ..algebra.affine import Floats
from ..layers.tensors import Weights
from ..openvino_glue.marks import keep_precision
from ..weight_formats import WeightFormat
from .weights import as_stored, converted, made_once

Places = dict[str, str]  # the settings that name a layer's tensors


class _Storage(NamedTuple):
    is_narrow: bool = False  # in the weight format's own type
    is_exact: bool = False  # saving must not round it to f16. That judges a constant as a whole


def pooled(
    owners: Mapping[Weights, bool], element_type: ov.Type, weight_format: WeightFormat
) -> tuple[list[ov.Output], dict[Weights, Places]]:
    """An owner that is marked must be stored as it is. With no format, all pools have `element_type`."""
    if not owners:
        return [], {}

    def make() -> tuple[dict[_Storage, ov.Tensor], list[Places]]:
        pools: dict[_Storage, list[NDArray[Any]]] = defaultdict(list)
        ends: dict[_Storage, int] = defaultdict(int)
        places = [Places() for _ in owners]
        for owner, own in zip(owners, places, strict=True):
            for key, array, storage in _stored(owner, weight_format, is_exact=owners[owner]):
                pools[storage].append(array.ravel())
                own[key] = f"w{list(pools).index(storage)}@{ends[storage]}"
                own |= {f"{key}.format": weight_format.name} if storage.is_narrow and weight_format.needs_kernel else {}
                ends[storage] += array.size
        wide = ov.Type.f32 if weight_format.store else element_type
        return {
            storage: as_stored(parts, weight_format) if storage.is_narrow else converted(parts, wide)
            for storage, parts in pools.items()
        }, places

    tensors, places = made_once([*owners], (weight_format, element_type.get_type_name(), *owners.values()), make)
    constants = {storage: Constant(tensor, shared_memory=True) for storage, tensor in tensors.items()}
    for storage in (storage for storage in constants if storage.is_exact):
        keep_precision(constants[storage])
    return [constant.output(0) for constant in constants.values()], dict(zip(owners, places, strict=True))


def _stored(
    owner: Weights, weight_format: WeightFormat, *, is_exact: bool
) -> Iterator[tuple[str, NDArray[Any], _Storage]]:
    has_scales = False
    for key, array in owner.tensors().items():
        if array.ndim == 2 and weight_format.store and not is_exact:
            elements, scales = weight_format.store(array)
            yield key, elements, _Storage(is_narrow=True)
            if has_scales := scales.size > 0:
                yield f"{key}.scales", scales, _Storage(is_exact=True)
        else:  # beside scales, to spare a port
            yield key, array, _Storage(is_exact=is_exact or has_scales or _is_beyond_f16(array))


def _is_beyond_f16(array: Floats) -> bool:
    sizes, limits = np.abs(array[array != 0]), np.finfo(np.float16)
    return bool((sizes > limits.max).any() or 2 * (sizes < limits.smallest_normal).sum() > sizes.size)
