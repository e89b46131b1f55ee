"""Elementwise work, as the formulas of `map` layers. A formula takes in that of an operand which nothing else reads.

Booleans are 0 and 1. Integers are compared, chosen and cast, which rounding to a float does not disturb. Only a loop
also counts with them, and checks that they are exact.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import numpy as np

from ..errors import Refusal
from ..terms.evaluate import uniform, value
from ..terms.functions import COMPARISONS, Fn
from ..terms.term import INDEX_TYPES, Term
from .dense import continued
from .reading import Reading, attribute, numbers, of_array
from .sizes import ONE, ZERO
from .tensors import Constant, Layer, Tensor, table_axes

_MOST_SOURCES, _DEEPEST, _MOST_WORDS = 16, 8, 64
_OF_TWO = frozenset(
    {"add", "at_most", "divide", "equal", "leak", "less", "max", "min", "multiply", "power", "subtract", "unequal"}
)
_HARD_SIGMOID = "$0,3,add,0,max,6,min,6,divide"
_FORMULAS: dict[str, str] = {
    **{fn: f"$0,{fn.lower()}" for fn in ("Abs", "Atan", "Cos", "Erf", "Exp", "Floor", "Log", "Relu", "Sigmoid", "Sin")},
    **{fn: f"$0,{fn.lower()}" for fn in (Fn.SOFT_PLUS, Fn.SOFT_SIGN, Fn.SQRT, Fn.TANH)},
    **{fn: f"$0,$1,{fn.lower()}" for fn in (Fn.ADD, Fn.DIVIDE, Fn.EQUAL, Fn.LESS, Fn.MULTIPLY, Fn.POWER, Fn.SUBTRACT)},
    Fn.AND: "$0,$1,multiply",
    Fn.CEILING: "$0,negate,floor,negate",
    Fn.GREATER: "$1,$0,less",
    Fn.GREATER_EQUAL: "$1,$0,at_most",
    Fn.HARD_SIGMOID: "$0,$1,multiply,$2,add,0,max,1,min",
    Fn.HSIGMOID: _HARD_SIGMOID,
    Fn.HSWISH: f"{_HARD_SIGMOID},$0,multiply",
    Fn.IS_FINITE: "$0,$0,subtract,0,equal",
    Fn.IS_NAN: "$0,$0,unequal",
    Fn.LESS_EQUAL: "$0,$1,at_most",
    Fn.MAXIMUM: "$0,$1,max",
    Fn.MINIMUM: "$0,$1,min",
    Fn.MISH: "$0,softplus,tanh,$0,multiply",
    Fn.NEGATIVE: "$0,negate",
    Fn.NOT: "$0,0,equal",
    Fn.NOT_EQUAL: "$0,$1,unequal",
    Fn.OR: "$0,$1,max",
    Fn.SELECT: "$0,$1,$2,select",
    Fn.SELU: "$0,0,less,$0,elu,$1,multiply,$0,select,$2,multiply",
    Fn.SIGN: "0,$0,less,1,$0,0,less,-1,$0,select,select",
    Fn.SQUARED_DIFFERENCE: "$0,$1,subtract,square",
    Fn.XOR: "$0,$1,unequal",
}
_POWERS = {
    1: "$0",
    2: "$0,square",
    3: "$0,square,$0,multiply",
    0.5: "$0,sqrt",
    -0.5: "1,$0,sqrt,divide",
    -1: "1,$0,divide",
}
_NEUTRAL = {"$0,$1,add": "0", "$0,$1,multiply": "1"}
_SIGNS = {Fn.ABS, Fn.NEGATIVE}  # they wrap round in a narrow or unsigned type
_ON_INTEGERS = COMPARISONS | _SIGNS | {Fn.MAXIMUM, Fn.MINIMUM, Fn.SELECT, Fn.SIGN}
_ARITHMETIC = {Fn.ADD, Fn.MULTIPLY, Fn.SUBTRACT}
_DECISIONS = COMPARISONS | {Fn.CEILING, Fn.FLOOR, Fn.ROUND}


def read_elementwise(term: Term, reading: Reading) -> Tensor:
    fn, operands = str(term.native), [reading.tensor(arg) for arg in term.args]
    if fn == Fn.CONVERT:
        return _converted(term, operands[0], reading)
    if fn in _ARITHMETIC and term.dtype in INDEX_TYPES:
        result = mapped(_formula(term), [*map(reading.exact, operands)], reading)
        return reading.exact(result._replace(is_rounded=True))
    is_whole = term.args[-1].dtype not in (reading.real, "boolean")
    if is_whole and (fn not in _ON_INTEGERS or (fn in _SIGNS and term.dtype not in INDEX_TYPES)):
        raise Refusal("floats cannot stand for these integers")
    if fn in COMPARISONS and operands[1].is_rounded:
        operands[0] = reading.exact(operands[0])
    decides = fn in _DECISIONS and term.args[0].dtype == reading.real
    result = mapped(_formula(term), operands, reading, decides=decides)
    return result._replace(is_rounded=any(x.is_rounded for x in operands) and term.dtype != "boolean")


def _formula(term: Term) -> str:
    match term.native:
        case Fn.POWER if (exponent := uniform(term.args[1])) in _POWERS:
            return _POWERS[exponent]
        case Fn.CLAMP:
            bounds = zip((attribute(term, "min"), attribute(term, "max")), ("max", "min"), strict=True)
            return ",".join(["$0", *(f"{spelled(bound)},{word}" for bound, word in bounds if abs(bound) < 3.4e38)])
        case Fn.ELU if (alpha := attribute(term, "alpha")) != 1:
            return f"$0,0,less,$0,elu,{spelled(alpha)},multiply,$0,select"
        case Fn.ELU:
            return "$0,elu"
        case Fn.GELU if str(attribute(term, "approximation_mode")).lower() == "tanh":
            return "$0,square,0.07135482,multiply,1.5957692,add,$0,multiply,sigmoid,$0,multiply"
        case Fn.GELU:
            return "$0,0.70710677,multiply,erf,1,add,0.5,multiply,$0,multiply"
        case Fn.SWISH:
            return "$0,$1,multiply,sigmoid,$0,multiply" if term.args[1:] else "$0,sigmoid,$0,multiply"
        case Fn.ROUND if attribute(term, "mode").lower() == "half_to_even":
            return "$0,round"
        case str(fn) if fn in _FORMULAS:
            return _FORMULAS[fn]
    raise Refusal("the kernel lacks the function")


def _converted(term: Term, x: Tensor, reading: Reading) -> Tensor:
    was, becomes = term.args[0].dtype, term.dtype
    if becomes == "boolean":
        return mapped("$0,0,unequal", [x], reading, decides=was == reading.real)
    if becomes == reading.real or was == "boolean":
        return x._replace(is_rounded=False)
    if becomes not in INDEX_TYPES:
        raise Refusal("the cast wraps round")
    return mapped("$0,truncate", [x], reading, decides=True)._replace(is_rounded=True) if was == reading.real else x


def read_choice(term: Term, reading: Reading) -> Tensor:
    """Both branches of an If are computed."""
    flag, then, otherwise = map(reading.tensor, term.args)
    if then.rank != otherwise.rank or term.args[1].static_shape != term.args[2].static_shape:
        raise Refusal("its branches give different shapes")
    for size, other in zip(then.shape, otherwise.shape, strict=True):
        reading.require(size, other)
    result = mapped(_FORMULAS[Fn.SELECT], [flag, then, otherwise], reading)
    return result._replace(is_rounded=then.is_rounded or otherwise.is_rounded)


def read_prelu(term: Term, reading: Reading) -> Tensor:
    x, slope = map(reading.tensor, term.args)
    if slope.rank == 1 < x.rank and slope.shape[0] != ONE:  # it lies along the second axis if it fits that
        if (channels := x.shape[1].static) is None and x.rank > 2:
            raise Refusal("only a call shows the slope's axis")
        if channels == slope.shape[0].static:
            slope = slope.transposed([0, *[None] * (x.rank - 2)])
    return mapped("$0,$1,leak", [x, slope], reading)


def read_batch_normalisation(term: Term, reading: Reading) -> Tensor:
    x = reading.tensor(term.args[0])
    if not all(arg.is_constant for arg in term.args[1:]) or x.rank < 2:
        raise Refusal("its statistics vary")
    gamma, beta, mean, variance = (
        value(arg).astype(np.float64).reshape(-1, *[1] * (x.rank - 2)) for arg in term.args[1:]
    )
    scale = gamma / np.sqrt(variance + attribute(term, "epsilon"))
    for word, array in (("subtract", mean), ("multiply", scale), ("add", beta)):
        constant = reading.once((term.args[1:], term.op, x.rank, word), partial(of_array, array))
        x = mapped(f"$0,$1,{word}", [x, constant], reading)
    return x


def read_one_hot(term: Term, reading: Reading) -> Tensor:
    ids, on, off = (reading.tensor(term.args[place]) for place in (0, 2, 3))
    (depth,) = numbers(term.args[1])
    if attribute(term, "axis") not in (-1, ids.rank) or term.dtype != reading.real or not 0 < depth <= 2**16:
        raise Refusal("its new axis is not the last")
    if str(attribute(term, "negative_indices_mode")).lower() == "normalize":
        ids = mapped(f"$0,0,less,$0,{depth},add,$0,select", [ids], reading)
    places = reading.once(("places", depth), lambda: of_array(np.arange(depth), is_exact=True))
    return mapped("$0,$1,equal,$2,$3,select", [ids.transposed([*range(ids.rank), None]), places, on, off], reading)


def mapped(formula: str, operands: Sequence[Tensor], reading: Reading, *, decides: bool = False) -> Tensor:
    operands, words = reading.aligned(operands), formula.split(",")
    is_idle = formula == "$0" or (formula in _NEUTRAL and _as_number(operands[1]) == _NEUTRAL[formula])
    if result := operands[0] if is_idle else continued(words, operands, reading):
        return result
    own = [operands[int(word[1:])] if word[0] == "$" else word for word in words]
    for x in dict.fromkeys(operands):
        if own.count(x) == 1 and (inner := _formula_of(x)):
            place = own.index(x)
            if _fits(longer := [*own[:place], *inner, *own[place + 1 :]]):
                own, decides = longer, decides or bool(x.layer and x.layer.decides)

    own = [word if isinstance(word, str) else _as_number(word) or word for word in own]
    sources = [*dict.fromkeys(word for word in own if isinstance(word, Tensor))] or operands[:1]
    order = min(sources, key=lambda x: (isinstance(x.base, Constant), x.strides.count(ZERO))).order()
    runs = table_axes(sources, order, 3)
    tables = tuple(x.over(runs) for x in sources)
    text = ",".join(word if isinstance(word, str) else f"${sources.index(word)}" for word in own)
    return Tensor.of(
        Layer("map", tables, tables[0].shape, {"f": text}, decides=decides).result(), sources[0].shape, order
    )


def _formula_of(x: Tensor) -> list[Tensor | str] | None:
    if x.is_shared or not (layer := x.layer) or layer.kind != "map":
        return None
    sources = [source for source in map(x.seen_through, layer.sources) if source]
    if len(sources) < len(layer.sources):
        return None
    return [sources[int(word[1:])] if word[0] == "$" else word for word in str(layer.settings["f"]).split(",")]


def _fits(words: Sequence[Tensor | str]) -> bool:
    def growth(word: Tensor | str) -> int:
        if isinstance(word, Tensor) or not word[0].isalpha():
            return 1
        return -2 if word == "select" else -(word in _OF_TWO)

    sources = {word for word in words if isinstance(word, Tensor)}
    return (
        len(words) <= _MOST_WORDS and len(sources) <= _MOST_SOURCES and max(accumulate(map(growth, words))) <= _DEEPEST
    )


def _as_number(x: Tensor) -> str | None:
    is_number = isinstance(x.base, Constant) and len(x.base.array) == 1 and math.isfinite(x.base.array[0])
    return spelled(x.base.array[0]) if is_number and isinstance(x.base, Constant) else None


def spelled(number: float) -> str:
    """The shortest text for its f32."""
    return str(np.float32(number)).removesuffix(".0")
