"""f(x·Wᵀ + b). The product starts a layer, and a bias or an activation continues it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..algebra.affine import Floats
from ..terms.evaluate import value
from ..terms.functions import Fn
from ..terms.operations import Dot, Native
from ..terms.term import Term
from .layer import Layer, Surroundings, has_shape_of

# A larger layer gains nothing from one node less, and stays where the device and NNCF can treat it in their own ways.
_MOST_WEIGHTS = 2**16
_ACTIVATIONS = {Fn.RELU: "relu", Fn.SIGMOID: "sigmoid", Fn.TANH: "tanh"}


@dataclass(frozen=True, eq=False)
class DenseWeights:
    matrix: Floats  # [units, I]
    bias: Floats

    def tensors(self) -> Mapping[str, Floats]:
        return {"W": self.matrix, "B": self.bias}


def read_dense(term: Term, around: Surroundings) -> Layer | None:
    if isinstance(term.op, Dot):
        return _product(term.op, *term.args, around=around)
    if activation := _activation_of(term):
        layer = _unactivated(term.args[0], around)
        return layer and replace(layer, settings={**layer.settings, "f": activation})
    for x, bias in (term.args, term.args[::-1]) if term.fn is Fn.ADD else ():
        if bias.is_constant and bias.ranked and set(bias.static_shape[:-1]) <= {1} and has_shape_of(x, term):
            layer = _unactivated(x, around)
            return layer and _biased(layer, bias, around)
    return None


def _product(op: Dot, x: Term, weights: Term, *, around: Surroundings) -> Layer | None:
    size = math.prod(size or 0 for size in weights.static_shape)
    is_small = weights.is_constant and weights.rank == 2 and 0 < size <= _MOST_WEIGHTS
    if not is_small or op.left != (len(x.shape) - 1,) or not (reading := around.operand(x)):
        return None
    if (key := (weights, op.right)) not in around.shared:
        matrix = np.moveaxis(value(weights).astype(np.float32), op.right[0], 1)
        around.shared[key] = DenseWeights(matrix, np.zeros(len(matrix), np.float32))
    units = len(around.shared[key].tensors()["B"])
    return Layer("dense", units, *reading, settings={"units": units, "f": "linear"}, weights=around.shared[key])


def _unactivated(term: Term, around: Surroundings) -> Layer | None:
    reading = around.operand(term)
    layer = reading and reading.only_layer
    return layer if layer and layer.kind == "dense" and layer.settings["f"] == "linear" else None


def _biased(layer: Layer, bias: Term, around: Surroundings) -> Layer:
    own = layer.weights
    assert isinstance(own, DenseWeights)
    if (key := (own, bias)) not in around.shared:
        around.shared[key] = replace(own, bias=own.bias + value(bias).astype(np.float32).ravel())
    return replace(layer, weights=around.shared[key])


def _activation_of(term: Term) -> str | None:
    if isinstance(term.op, Native) and term.native == "Softmax":
        return "softmax" if term.op.attribute("axis") in (-1, len(term.shape) - 1) else None
    return _ACTIVATIONS.get(term.fn) if term.fn else None
