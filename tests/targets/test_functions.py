"""Each elementwise operation as a `map`, over all magnitudes, and with NaN and the infinities."""

import math

import numpy as np
import openvino.opset13 as ops
import pytest
from cases import beside_a_recurrence, compiled, instruction_sets, layers_of, on_each_instruction_set
from twins import sigmoid, twin

instruction_set = on_each_instruction_set([name for name in instruction_sets() if "_" not in name])
MAGNITUDES = np.concatenate([np.geomspace(1e-30, 3e38, 1500), np.linspace(0, 20, 2001), np.arange(20, 110), [np.inf]])
VALUES = np.float32([*MAGNITUDES, *-MAGNITUDES, 2**23 - 0.5, 2**23 + 1, 0.49999997, np.nan])
SOME = np.float32([0, 1, -1, 0.5, 2, -2, 3, -3.25, 1e-9, -1e9, 7e20, np.inf, -np.inf, np.nan])
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def softplus(x):
    return np.logaddexp(0, x)


def elu(x, alpha=1.0):
    return np.where(x < 0, alpha * np.expm1(x), x)


def tanh_gelu(x):
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


def number(value):
    return ops.constant(np.float32(value))


# The operation, the same in NumPy, and the absolute error that it may have besides the relative one.
OF_ONE = {
    **{name: (getattr(ops, name), getattr(np, name), 0) for name in ["abs", "negative", "floor", "sign", "sqrt"]},
    **{name: (getattr(ops, name), getattr(np, name), 0) for name in ("exp", "log", "sin", "cos", "tanh")},
    "atan": (ops.atan, np.arctan, 0),
    "ceiling": (ops.ceiling, np.ceil, 0),
    "round": (lambda x: ops.round(x, "half_to_even"), np.round, 0),
    "relu": (ops.relu, lambda x: np.maximum(x, 0), 0),
    "clamp": (lambda x: ops.clamp(x, -0.3, 6), lambda x: np.clip(x, -0.3, 6), 0),
    "sigmoid": (ops.sigmoid, sigmoid, 0),
    "softplus": (ops.softplus, softplus, 0),
    "softsign": (ops.softsign, lambda x: x / (1 + abs(x)), 0),
    "erf": (ops.erf, erf, 0),
    "elu": (lambda x: ops.elu(x, 1.0), elu, 0),
    "elu_with_alpha": (lambda x: ops.elu(x, 0.3), lambda x: elu(x, 0.3), 0),
    "selu": (lambda x: ops.selu(x, number([1.5]), number([0.75])), lambda x: 0.75 * elu(x, 1.5), 0),
    "gelu": (lambda x: ops.gelu(x, "erf"), lambda x: x / 2 * erfc(-x / math.sqrt(2)), 5e-7),
    "gelu_tanh": (lambda x: ops.gelu(x, "tanh"), tanh_gelu, 1e-7),
    "swish": (ops.swish, lambda x: x * sigmoid(x), 0),
    "swish_with_beta": (lambda x: ops.swish(x, number(0.5)), lambda x: x * sigmoid(x / 2), 0),
    "mish": (ops.mish, lambda x: x * np.tanh(softplus(x)), 0),
    "hsigmoid": (ops.hsigmoid, lambda x: np.clip(x + 3, 0, 6) / 6, 0),
    "hswish": (ops.hswish, lambda x: x * np.clip(x + 3, 0, 6) / 6, 0),
    "hard_sigmoid": (
        lambda x: ops.hard_sigmoid(x, number(0.2), number(0.5)),
        lambda x: np.clip(x / 5 + 0.5, 0, 1),
        1e-7,
    ),
    "leaky_relu": (lambda x: ops.prelu(x, number([0.25])), lambda x: np.where(x < 0, x / 4, x), 0),
    "is_nan": (ops.is_nan, np.isnan, 0),
    "to_boolean": (lambda x: ops.convert(x, bool), lambda x: x != 0, 0),
    **{
        f"power_{n}": (lambda x, n=n: ops.power(x, number(n)), lambda x, n=n: x**n, 0) for n in (2, 3, 0.5, -1, 1.25, 4)
    },
    "power_-0.5": (lambda x: ops.power(x, number(-0.5)), lambda x: 1 / np.sqrt(x), 0),
}
OF_TWO = {
    name: (getattr(ops, name), getattr(np, name, lambda a, b: (a - b) ** 2))
    for name in (
        *("add", "subtract", "multiply", "divide", "power", "maximum", "minimum", "squared_difference"),
        *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
        *("logical_and", "logical_or", "logical_xor"),
    )
} | {"not_and_select": (lambda a, b: ops.select(ops.logical_not(a), b, a), lambda a, b: np.where(~a, b, a))}


def assert_accurate(build, compute, *arrays, floor=0, relative=1e-6):
    model, (output,) = beside_a_recurrence(lambda *own: twin(build, compute, *own), *([own] for own in arrays))
    assert "map" in layers_of(model)[0]
    actual = compiled(model)([*arrays, np.zeros((1, 1, 1), np.float32)])[0]
    with np.errstate(over="ignore"):
        expected = output.arrays[0].astype(actual.dtype)
    np.testing.assert_allclose(actual, expected, rtol=relative, atol=max(floor, 1e-34))  # exponentials end there


@pytest.mark.parametrize("name", OF_ONE)
def test_functions_of_one(instruction_set, name):
    build, compute, floor = OF_ONE[name]
    assert_accurate(
        build, compute, VALUES, floor=floor, relative=5e-6 if instruction_set == "portable" else 1e-6
    )  # it has no FMA


@pytest.mark.parametrize("name", OF_TWO)
@pytest.mark.in_turn("instruction_set")
def test_functions_of_two(instruction_set, name):
    values = SOME > 0 if name.startswith(("logical", "not_and")) else SOME
    assert_accurate(*OF_TWO[name], values[:, None].copy(), values)
