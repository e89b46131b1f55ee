"""The devices do some of their work on integers in f32, which has no odd number beyond 2²⁴.

Such work is spelled with what they keep in integers: sums, products, comparisons, bits and `CumSum`. Shape arithmetic
and numbers that are provably small stay as they are. Where there is no cheap spelling, a call that would round fails.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from typing import TypeAlias

import openvino as ov
import openvino.opset13 as ops
from openvino.opset15 import bitwise_left_shift, bitwise_right_shift

from ..graph.bodies import all_graphs, all_of_kind, from_shapes_alone, nodes_of_kind
from ..graph.build import BEYOND_ANY_SIZE, integers, scalar_like
from ..graph.editing import insert_after, set_apart
from ..graph.kinds import CONVOLUTIONS, LAYOUT, REDUCTIONS
from ..graph.names import plain_name
from ..graph.uses import users_of
from ..graph.walk import reachable
from ..openvino_glue.nodes import create_node
from ..terms.functions import COMPARISONS
from ..terms.lift import static_shape
from .device import MAY_VANISH
from .magnitudes import Magnitudes, axes_of, is_wide_integer
from .veils import through, veiled

Operand: TypeAlias = ov.Node | ov.Output
_SETTLED = "/rounding_allowed_for"  # in a node's name, which lasts in IR
_QUANTISED = 512  # the difference of two numbers of 8 bits stays below it
_ESTIMATE_OFF = 1024  # more than a rounded quotient times its divisor is off by, besides that divisor
_ARITHMETIC = ("Add", "Multiply", "Subtract")
_CANCELLING = COMPARISONS | {"Add", "FloorMod", "Mod", "Subtract"}


def keep_integers_exact(model: ov.Model) -> None:
    division = partial(_division, divided=cache(_divided))  # TensorFlow's `//` takes both results of one
    spellings = _SPELLINGS | dict.fromkeys(("Divide", "FloorMod", "Mod"), division)
    for node, known in _integer_nodes(model, *spellings):
        if _SETTLED not in node.get_friendly_name() and (exact := spellings[node.get_type_name()](node, known)):
            node.output(0).replace(_output(exact))
    magnitudes = cache(partial(Magnitudes, model))
    for node in filter(_is_cast_to_stay_exact, all_of_kind(model, "Convert")):
        if _SETTLED not in node.get_friendly_name() and not magnitudes().small(node.input_value(0)):
            _fail_if_rounded(node, "It has no f64, so subtract or compare them as integers")


def separate_wide_arithmetic(model: ov.Model) -> None:
    """The GPU device fuses arithmetic into the node before, and does it in f32. A subtraction is two such nodes."""
    for node, known in _integer_nodes(model, *_ARITHMETIC, "Divide", "Negative"):
        if known.small(node.output(0), *node.input_values()):
            continue
        if node.get_type_name() == "Subtract" and not _is_of_kind(node.input_value(1), "Constant"):
            difference, node = node, ops.add(node.input_value(0), ops.negative(_unfused(node.input_value(1))))
            difference.output(0).replace(node.output(0))
        for port in node.inputs():
            port.replace_source_output(_unfused(port.get_source_output()))


def rounded_on_gpu(model: ov.Model) -> Iterator[ov.Node]:
    """Those that only the GPU device rounds, and that have no other spelling."""
    for node, known in _integer_nodes(model, "Bucketize", "ReduceProd"):
        if node.get_type_name() == "ReduceProd":
            is_exact = known.small(node.input_value(0), limit=1) or known.is_only_a_size(node.output(0))
        else:
            is_exact = any(not is_wide_integer(value) or known.small(value) for value in node.input_values())
        if not is_exact:
            yield node


def _unfused(value: ov.Output) -> ov.Output:
    return value if _is_of_kind(value, "Constant", "Parameter") else through(value, veiled((1,)))


def _is_of_kind(value: ov.Output, *kinds: str) -> bool:
    while value.get_node().get_type_name() in MAY_VANISH:
        value = value.get_node().input_value(0)
    return value.get_node().get_type_name() in kinds


def _integer_nodes(model: ov.Model, *kinds: str) -> Iterator[tuple[ov.Node, Magnitudes]]:
    """Those that compute on data."""
    magnitudes = cache(partial(Magnitudes, model))
    for graph in list(all_graphs(model)):
        nodes = [node for node in nodes_of_kind(graph, *kinds) if is_wide_integer(node.output(0))]
        from_shapes = from_shapes_alone(graph) if nodes else set()
        yield from ((node, magnitudes()) for node in nodes if node not in from_shapes)


def _is_cast_to_stay_exact(node: ov.Node) -> bool:
    """As timestamps are. TensorFlow's `/` casts integers to f64 too, and loses nothing by rounding them."""
    if node.get_element_type() != ov.Type.f64 or not is_wide_integer(node.input_value(0)):
        return False
    moved = reachable([node], lambda each: users_of(each.output(0)) if each == node or _only_moves(each) else ())
    return any(each.get_type_name() in _CANCELLING for each in moved)


def _only_moves(node: ov.Node) -> bool:
    return node.get_type_name() in LAYOUT | {"Broadcast", "Concat", "Gather"}


def _output(value: Operand) -> ov.Output:
    return value.output(0) if isinstance(value, ov.Node) else value


def _number(number: int, like: Operand) -> ov.Output:
    return scalar_like(number, _output(like))


def _settled(node: ov.Node) -> ov.Node:
    node.set_friendly_name(node.get_friendly_name() + _SETTLED)
    return node


def _behind_a_reduction(node: ov.Node, known: Magnitudes) -> None:
    """The CPU device lets a reduction or a product absorb it."""
    for port in node.inputs():
        value = port.get_source_output()
        if _is_of_kind(value, "MatMul", *REDUCTIONS) and known.small(value) and not known.small(node.output(0)):
            port.replace_source_output(set_apart(value))


def _division(node: ov.Node, known: Magnitudes, divided: Callable[..., tuple[Operand, Operand]]) -> Operand | None:
    kind, (a, b) = node.get_type_name(), node.input_values()
    if kind == "FloorMod" and known.small(b):
        return _small_floor_mod(a, b, known)
    if kind != "FloorMod" and known.small(a):
        return None
    truncates = kind == "Mod" or (kind == "Divide" and not node.get_attributes()["m_pythondiv"])
    quotient, rest = divided(a, b, known, truncates=truncates)
    if kind == "Divide":
        return quotient
    return _settled(ops.mod(rest, b)) if known.small(b) else rest  # which shows that the result is small


def _small_floor_mod(a: ov.Output, b: ov.Output, known: Magnitudes) -> Operand | None:
    """The GPU device also gives `-1 % n` the wrong sign."""
    if not known.small(a):
        return _settled(ops.floor_mod(_estimate(a, b)[1], b))
    if min(known.span(a).low, known.span(b).low) < 0:
        rest = _settled(ops.floor_mod(a, b))
        return _settled(ops.floor_mod(ops.select(_differ_in_sign(rest, b), ops.add(rest, b), rest), b))
    return None


def _estimate(a: Operand, b: Operand) -> tuple[Operand, Operand]:
    """A rounded quotient, and exactly what it leaves."""
    quotient = _settled(ops.divide(a, b))
    return quotient, ops.subtract(a, ops.multiply(quotient, b))


def _divided(a: Operand, b: Operand, known: Magnitudes, *, truncates: bool) -> tuple[Operand, Operand]:
    """The quotient and the rest. A second estimate leaves less than b, though perhaps of the wrong sign."""
    first, rest = _estimate(a, b)
    if _is_of_kind(_output(b), "Constant") and known.small(_output(b)):
        most = known.span(_output(b)).magnitude + _ESTIMATE_OFF
        rest = ops.clamp(rest, -most, most)  # changes nothing, but shows that the nodes behind it need no copies
    second, rest = _estimate(rest, b)
    zero = _number(0, a)
    is_off = ops.logical_and(ops.not_equal(rest, zero), _differ_in_sign(rest, a if truncates else b))
    step = ops.select(is_off, ops.select(_differ_in_sign(rest, b), _number(-1, a), _number(1, a)), zero)
    return ops.add(ops.add(first, second), step), ops.subtract(rest, ops.multiply(step, b))


def _differ_in_sign(a: Operand, b: Operand) -> Operand:
    return ops.logical_xor(ops.less(a, _number(0, a)), ops.less(b, _number(0, b)))


def _extreme(node: ov.Node, known: Magnitudes) -> Operand | None:
    """The upper 24 bits decide first, and then the lower 8."""
    (x, axes), keep_dims = node.input_values(), node.get_attributes()["keep_dims"]
    if known.small(x):
        return None
    if known.is_only_a_size(x):  # as fed lengths are. One node serves all readers, so they still share their operand
        if not known.small(x, limit=BEYOND_ANY_SIZE):
            insert_after(x, lambda value: ops.clamp(value, -BEYOND_ANY_SIZE, BEYOND_ANY_SIZE).output(0))
        return None

    def ordered(value: Operand) -> Operand:
        return ops.bitwise_xor(value, _number(-1, x)) if node.get_type_name() == "ReduceMin" else value

    whole, bits = ordered(x), _number(8, x)
    best = ops.reduce_max(upper := bitwise_right_shift(whole, bits), axes, True)
    lower = ops.select(ops.equal(upper, best), ops.bitwise_and(whole, _number(255, x)), _number(0, x))
    best, lower = (ops.reduce_max(part, axes, keep_dims) for part in (best, lower))
    return ordered(ops.bitwise_or(bitwise_left_shift(best, bits), lower))


def _sum(node: ov.Node, known: Magnitudes) -> Operand | None:
    if known.small(node.output(0)):
        return None
    kind, x, keep_dims = node.get_type_name(), node.input_value(0), node.get_attributes()["keep_dims"]
    if (axes := axes_of(node)) is None:
        _fail_if_rounded(node, "Give the reduction constant axes", kind="ReduceSum")
        return None
    total = ops.absolute(x) if kind == "ReduceL1" else x
    if not axes:
        return set_apart(_output(total))
    partial_sums = (ops.reduce_sum(total, integers(axes[:count]), keep_dims) for count in range(len(axes) - 1, 0, -1))
    inner = next((each for each in partial_sums if known.small(each.output(0))), None)  # which is much faster
    total, done = (inner, len(axes_of(inner) or ())) if inner else (total, 0)
    for axis in axes[done:]:
        total = _summed(total, axis, keep_dims=keep_dims)
    if kind != "ReduceMean":
        return total
    count = ops.reduce_prod(ops.gather(ops.shape_of(x, x.get_element_type()), integers(axes), integers(0)), integers(0))
    return _divided(total, ops.maximum(count, _number(1, x)), known, truncates=True)[0]


def _summed(x: Operand, axis: int, *, keep_dims: bool) -> Operand:
    """With a 0 at the end, as the axis may be empty."""
    places = range(len(_output(x).get_partial_shape()))
    padded = ops.pad(x, integers([0] * len(places)), integers([place == axis for place in places]), "constant")
    totals = ops.cum_sum(padded, integers(axis), reverse=True)
    return ops.gather(totals, integers([0] if keep_dims else 0), integers(axis))


def _product(node: ov.Node, known: Magnitudes) -> Operand | None:
    """A quantised layer's sums become floats anyway."""
    result, factors = node.output(0), node.input_values()
    if known.small(result) or (known.small(*factors, limit=_QUANTISED) and known.is_only_a_float(result)):
        return None
    settings, (left, right) = node.get_attributes(), (static_shape(factors[side]) or [] for side in (0, -1))
    given, _, kept = settings.get("equation", "sum").partition("->")
    if set(given) <= {*kept, ","}:  # an einsum that sums nothing, which the devices make a Multiply
        return None
    if settings == {"transpose_a": False, "transpose_b": False} and left[1:][-1:] == right[-2:-1] == [1]:
        return ops.multiply(*factors)
    _fail_if_rounded(node, "Write it with * and a sum, which are exact, or cast to floats", operands=len(factors))
    return None


def _power(node: ov.Node, known: Magnitudes) -> Operand | None:
    """By squaring. A negative exponent gives a fraction, which is cut off."""
    if known.small(node.output(0)):
        return None
    base, exponent = node.input_values()
    zero, one, factors = _number(0, base), _number(1, base), []
    last = max(2, int(known.span(exponent).high)).bit_length() - 1
    for bit in range(last + 1):  # the last stands for all higher ones
        is_set = ops.not_equal(ops.bitwise_and(exponent, _number(2**bit if bit < last else -(2**bit), base)), zero)
        base = ops.multiply(base, base) if bit else base
        factors.append(ops.select(is_set, base, one))
    if known.span(exponent).low < 0:
        is_fraction = ops.logical_and(ops.less(exponent, zero), ops.not_equal(ops.absolute(node.input_value(0)), one))
        factors.append(ops.select(is_fraction, zero, one))
    return reduce(ops.multiply, factors)


def _padding(node: ov.Node, known: Magnitudes) -> Operand | None:
    x, before, after, *fill = node.input_values()
    if known.small(*fill) or node.get_attributes()["pad_mode"] != "constant":
        return None
    return ops.add(ops.pad(ops.subtract(x, *fill), before, after, "constant"), *fill)


def _unless_small(
    spell: Callable[[ov.Node, ov.Output], Operand | None],
) -> Callable[[ov.Node, Magnitudes], Operand | None]:
    return lambda node, known: None if known.small(x := node.input_value(0)) else spell(node, x)


def _fail_if_rounded(node: ov.Node, cure: str, *, operands: int = 1, kind: str | None = None) -> None:
    """The same work on magnitudes bounds each partial sum. Where that is too large, a Reshape fails, and is named."""
    values, result = node.input_values(), node.output(0)
    values[:operands] = (ops.absolute(ops.convert(value, "f32")).output(0) for value in values[:operands])
    bounds = create_node(kind or node.get_type_name(), values, node.get_attributes(), node.get_type_info().version_id)
    are_large = ops.greater_equal(bounds.output(0), _number(2**24, bounds))
    is_large = ops.reduce_logical_or(ops.reshape(are_large, integers([-1]), False), integers(0))
    count = ops.select(is_large, integers(3), integers(2))
    pair = ops.reshape(ops.range(integers(0), count, integers(1), result.get_element_type()), integers([2]), False)
    cause = f"{plain_name(node)!r} is a {node.get_type_name()} of integers that reach 2²⁴, which OpenVINO would round"
    pair.set_friendly_name(f"{cause}. {cure}.")
    insert_after(_settled(node).output(0), lambda value: ops.add(value, ops.reduce_min(pair, integers(0))).output(0))


_SPELLINGS: dict[str, Callable[[ov.Node, Magnitudes], Operand | None]] = {
    **dict.fromkeys(_ARITHMETIC, _behind_a_reduction),
    **dict.fromkeys(("ReduceMax", "ReduceMin"), _extreme),
    **dict.fromkeys(("ReduceL1", "ReduceMean", "ReduceSum"), _sum),
    **dict.fromkeys(("Einsum", "MatMul", *CONVOLUTIONS), _product),
    **dict.fromkeys(("Ceiling", "Floor", "Round"), _unless_small(lambda _, x: set_apart(x))),
    **dict.fromkeys(
        ("AvgPool", "MaxPool", "ReduceL2"), _unless_small(lambda node, _: _fail_if_rounded(node, "Cast to floats"))
    ),
    "Relu": _unless_small(lambda _, x: ops.maximum(x, _number(0, x))),
    "Pad": _padding,
    "Power": _power,
}
