"""f(x·Wᵀ + b). A product with a constant starts the layer, and a scale, a summand or an activation continues it."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..algebra.affine import Floats
from ..errors import Refusal
from ..graph.walk import post_order
from ..terms.evaluate import value
from ..terms.term import Term
from .joins import innermost, joined, side_by_side
from .reading import MOST_EXACT, Reading
from .sizes import ONE, ZERO, Size, product
from .tensors import Constant, Layer, Tensor, runs_of, table_axes

_ACTIVATIONS = ("elu", "relu", "sigmoid", "softsign", "tanh")
_MOST_GROUPS = 64  # each is a layer
_MOST_SOURCES, _LEAST_WIDTH = 16, 24  # more or narrower ones are better copied into one
_MOST_TO_WIDEN = 2**16  # more quantised weights stay with the device, which keeps them small


@dataclass(frozen=True, eq=False)
class DenseWeights:
    matrix: Floats  # [units, I]
    bias: Floats
    takes_format: bool

    def tensors(self) -> Mapping[str, Floats]:
        return {"W": self.matrix if self.takes_format else self.matrix.ravel(), "B": self.bias}


def weights_of(term: Term, reading: Reading) -> Floats:
    if not term.is_constant or term.dtype != reading.real:
        raise Refusal("its weights or its table are not constant floats")
    array = np.asarray(value(term), np.float32)
    origins = post_order(term, lambda own: own.args)
    is_quantised = any(own.dtype in ("i8", "u8") or own.native == "FakeQuantize" for own in origins)
    if not array.size or (is_quantised and array.size > _MOST_TO_WIDEN):
        raise Refusal("the device has a better use for its weights")
    return array


def grouped_product(
    x: Tensor, weights: Floats, key: Hashable, reading: Reading, *, takes_format: bool = True
) -> Tensor:
    """[..., G, *summed] and [G, *summed, units] give [..., G, units]. `key` stands for the weights."""
    summed = weights.ndim - 2
    if len(weights) > _MOST_GROUPS:
        raise Refusal("it has too many groups")
    for axis, size in enumerate(weights.shape[:-1], x.rank - summed - 1):
        x = reading.fixed(x, axis, size)
    axis = x.rank - summed - 1
    parts = [
        _product(x.along(axis, ONE, start=Size(group)), own, (key, group), reading, takes_format)
        for group, own in enumerate(weights)
    ]
    whole = joined(parts, axis + 1, reading, [*parts[0].order(range(axis)), axis + 1])
    return whole._replace(
        shape=(*x.shape[: axis + 1], Size(weights.shape[-1])),
        strides=(*whole.strides[:axis], Size(weights.shape[-1]), ONE),
    )


def _product(x: Tensor, weights: Floats, key: Hashable, reading: Reading, takes_format: bool) -> Tensor:
    kept, units = x.rank + 1 - weights.ndim, weights.shape[-1]
    if max(units, weights.size // units) > MOST_EXACT:
        raise Refusal("it is too wide")
    summed = x.order(range(kept, x.rank))
    *outer, inner = runs_of([x], summed) or [[]]
    count, width = x.over([[*itertools.chain(*outer)], inner]).shape
    if not x.has_unit_stride(inner) or (outer and (count.factor > _MOST_SOURCES or width.factor < _LEAST_WIDTH)):
        x, outer, inner = innermost(x, summed), [], summed

    order = x.order(range(kept))
    runs, sources = table_axes([x], order, 2), list[Tensor]()
    for places in itertools.product(*(range(x.shape[axis].factor) for run in outer for axis in run)):
        part = x
        for axis, place in zip(summed, places, strict=False):
            part = part.along(axis, ONE, start=Size(place))
        sources += side_by_side(part.over([*runs, inner]))

    def arranged() -> DenseWeights:
        matrix = np.moveaxis(weights, [-1, *(axis - kept for axis in summed)], range(1 + len(summed)))
        return DenseWeights(matrix.reshape(units, -1), np.zeros(units, np.float32), takes_format)

    own = reading.once((key, *(axis - kept for axis in summed)), arranged)
    is_trained = reading.once((own, "is trained"), lambda: any(np.modf(row)[0].any() for row in own.matrix))
    shape, settings = (*sources[0].shape[:-1], Size(units)), {"units": units, "f": "linear"}
    layer = Layer("dense", tuple(sources), shape, settings, weights=own, is_trained=is_trained)
    return Tensor.of(layer.result(), [*x.shape[:kept], Size(units)], [*order, kept])


def continued(words: Sequence[str], operands: Sequence[Tensor], reading: Reading) -> Tensor | None:
    """The formula as part of the dense layer that gives its operand, if it can be."""
    if len(operands) > 2:
        return None
    for x, other in itertools.zip_longest(operands, operands[::-1] if operands[1:] else ()):
        if x.is_shared or not (layer := x.layer) or layer.kind != "dense" or layer.settings["f"] != "linear":
            continue
        if other is None and len(words) == 2 and words[1] in _ACTIVATIONS:
            return x._replace(base=replace(layer, settings={**layer.settings, "f": words[1]}).result())
        if other and words == ["$0", "$1", "add"] and (plus := _laid_out_like(other, x, layer)):
            return x._replace(base=replace(layer, operands={"plus": plus}).result())
        is_shift = words[2:] == ["add"] or (words[2:] == ["subtract"] and x is operands[0])
        is_affine = is_shift or (words[2:] == ["multiply"] and not layer.operands)
        if other and is_affine and words[:2] == ["$0", "$1"] and (place := _place_of_units(other, x)):
            own = layer.weights
            assert isinstance(own, DenseWeights)
            change = (words[2], other.base, place)
            if reading.once((own, "first change"), partial(tuple, change)) == change:  # each would store the matrix
                weights = reading.once((own, change), partial(_changed, own, words[2], other, place))
                return x._replace(base=replace(layer, weights=weights).result())
    return None


def _laid_out_like(other: Tensor, x: Tensor, layer: Layer) -> Tensor | None:
    """In the layer's own shape, if it can be its operand. x must be all of the layer's result."""
    order = x.order()
    own = x.transposed(order)
    if layer.operands or isinstance(other.base, Constant) or other.layer is layer or x.offset != ZERO:
        return None
    is_all = own.is_in_order() and product(own.shape) == product(layer.shape)
    plus = other.transposed(order).reshaped(layer.shape) if is_all else None
    return plus if plus and plus.has_unit_stride([plus.rank - 1]) else None


def _place_of_units(constant: Tensor, x: Tensor) -> tuple[int, int] | None:
    """The offset and the stride of a constant that has one finite number for each unit of x's layer."""
    units, varying = x.base.shape[-1], [axis for axis in constant.order() if constant.strides[axis] != ZERO]
    if not isinstance(constant.base, Constant) or not np.isfinite(constant.base.array).all() or constant.offset.atoms:
        return None
    if not varying:
        return constant.offset.factor, 0
    axis, *others = varying
    starts = (x.offset, *(x.strides[own] for own in x.order() if own != axis))
    if others or (x.shape[axis], x.strides[axis]) != (units, ONE) or not all(own.exactly_over(units) for own in starts):
        return None
    return None if constant.strides[axis].atoms else (constant.offset.factor, constant.strides[axis].factor)


def _changed(own: DenseWeights, word: str, constant: Tensor, place: tuple[int, int]) -> DenseWeights:
    assert isinstance(constant.base, Constant)
    numbers = constant.base.array[place[0] + place[1] * np.arange(len(own.bias))]
    if word == "multiply":
        return replace(own, matrix=own.matrix * numbers[:, np.newaxis], bias=own.bias * numbers)
    return replace(own, bias=own.bias + (numbers if word == "add" else -numbers))
