"""How large the numbers in a tensor can be, and whether that matters to those who read it."""

import math
import operator
from collections.abc import Callable
from itertools import chain, product, starmap
from typing import NamedTuple

import openvino as ov

from ..graph.bodies import all_nodes, inputs_of_bodies, never_changes, sources_of
from ..graph.kinds import LAYOUT, LOOPS, REVERSALS
from ..graph.uses import Use, uses_of
from ..graph.walk import post_order, reachable
from ..terms.evaluate import static_elements
from ..terms.functions import COMPARISONS
from ..terms.lift import Lifter, static_shape

SMALL = 2**23  # f32 holds such integers, and the sum of two
# What an open size, a count of flags and a loop's number of steps are taken to stay below. That may spare a node its
# cure, but no cure may give a wrong number beyond it.
_SIZE = 2**20


class Span(NamedTuple):
    low: float
    high: float

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)


_UNBOUNDED, _POSITIONS = Span(-math.inf, math.inf), Span(0, _SIZE)
_MOVING = LAYOUT | REVERSALS | {"Broadcast", "Convert", "Gather", "GatherND", "Identity", "Split", "Tile"}
# The operands among whose values the result's lie.
_CHOOSING = {
    **dict.fromkeys(_MOVING | {"GatherElements", "ReduceMax", "ReduceMin", "Roll", "TopK", "VariadicSplit"}, slice(1)),
    **{"Concat": slice(None), "OneHot": slice(2, 4), "Range": slice(2), "Select": slice(1, 3)},
    **dict.fromkeys(("ScatterElementsUpdate", "ScatterUpdate"), slice(0, 3, 2)),
}
# These have their extremes where their operands have theirs.
_MONOTONE: dict[str, Callable[..., float]] = {
    **{"Add": operator.add, "Multiply": operator.mul, "Negative": operator.neg, "Subtract": operator.sub},
    **{"Maximum": max, "Minimum": min, "BitwiseRightShift": lambda x, bits: int(x) >> max(int(bits), 0)},
}
_SUMS = frozenset({"CumSum", "ReduceL1", "ReduceMean", "ReduceSum"})
_COMPUTING = {*_MONOTONE, *_SUMS, "BitwiseAnd", "Divide", "FloorMod", "MatMul", "Mod", "Pad", "Power"}
_SIZE_OPERANDS = {("Loop", 0), ("Reshape", 1), ("ReverseSequence", 1)}


class Magnitudes:
    """Of a model and its bodies. Nodes may be replaced meanwhile by others that compute the same."""

    def __init__(self, model: ov.Model) -> None:
        self._live = set(all_nodes(model))
        self._newest = max(node.get_instance_id() for node in self._live)
        self._spans: dict[ov.Output, Span] = {}
        self._outside: dict[ov.Output, ov.Output] = {}  # where a body's parameter has its values from
        self._strides: dict[ov.Output, ov.Output] = {}  # what each step adds to it, if it is a counter
        self._inside: dict[Use, list[ov.Output]] = {}  # the parameters that an operand is handed to as it is
        self._passed_on: set[ov.Node] = set()  # the results that only hand such a parameter to the next step
        for node in self._live:
            if node.get_type_name() in LOOPS:
                self._enter_loop(node)
                continue
            for _, sources in inputs_of_bodies(node):
                for parameter, source in sources.items():
                    self._hand_in(Use(node, node.input_values().index(source)), parameter.output(0))

    def span(self, value: ov.Output) -> Span:
        for pending in post_order(value, self._unknown_operands):
            if pending not in self._spans:
                own, held = self._computed(pending), _held_by(pending.get_element_type())
                self._spans[pending] = own if held.low <= own.low and own.high <= held.high else held
        return self._spans[value]

    def small(self, *values: ov.Output, limit: int = SMALL) -> bool:
        return all(self.span(value).magnitude <= limit for value in values)

    def is_only_a_size(self, value: ov.Output) -> bool:
        """Or is only compared with sizes. Then all numbers beyond any size have the same effect."""
        return all(
            (kind := use.node.get_type_name(), use.operand) in _SIZE_OPERANDS
            or kind == "ShapeOf"
            or (kind in COMPARISONS and self._has_only_sizes_beside(use))
            for use in self._final_uses(value)
        )

    def is_only_a_float(self, value: ov.Output) -> bool:
        return all(use.node.get_type_name() in ("Convert", "ShapeOf") for use in self._final_uses(value))

    def _final_uses(self, value: ov.Output) -> list[Use]:
        """Behind all that moves it, or shifts it by a little."""

        def uses(value: ov.Output) -> list[Use]:
            return [use for use in uses_of(value) if self._is_live(use.node) and use.node not in self._passed_on]

        values = reachable([value], lambda value: [after for use in uses(value) for after in self._carriers(use)])
        return [use for value in values for use in uses(value) if not self._carriers(use)]

    def _is_live(self, node: ov.Node) -> bool:
        return bool(node in self._live or node.get_instance_id() > self._newest)

    def _carriers(self, use: Use) -> list[ov.Output]:
        kind, result = use.node.get_type_name(), use.node.output(0)
        if kind in ("Add", "Maximum", "Minimum", "Subtract"):
            return [result] * self._has_only_sizes_beside(use)
        if use.operand in _chosen_operands(use.node) and kind not in ("Range", "TopK") and is_wide_integer(result):
            return list(use.node.outputs())
        return self._inside.get(use, [])

    def _has_only_sizes_beside(self, use: Use) -> bool:
        return self.small(use.node.input_value(1 - use.operand), limit=2 * _SIZE)

    def _enter_loop(self, loop: ov.Node) -> None:
        body = loop.get_function()
        parameters, results = [parameter.output(0) for parameter in body.get_parameters()], body.get_results()
        if loop.get_type_name() == "Loop" and (iteration := loop.get_special_body_ports()[0]) >= 0:
            self._spans[parameters[iteration]] = _POSITIONS
        outputs = loop.get_output_descriptions()
        for port in loop.get_input_descriptions():
            parameter, use = parameters[port.body_parameter_index], Use(loop, port.input_index)
            if not hasattr(port, "body_value_index"):
                self._hand_in(use, parameter)
            elif never_changes(loop, port):
                self._hand_in(use, parameter)
                self._passed_on.add(results[port.body_value_index])
                own = [output.output_index for output in outputs if output.body_value_index == port.body_value_index]
                self._inside[use] += map(loop.output, own)
            elif stride := _stride(parameter, sources_of(results[port.body_value_index])[0]):
                self._outside[parameter], self._strides[parameter] = use.source, stride

    def _hand_in(self, use: Use, parameter: ov.Output) -> None:
        self._outside[parameter] = use.source
        self._inside.setdefault(use, []).append(parameter)

    def _unknown_operands(self, value: ov.Output) -> list[ov.Output]:
        return [] if value in self._spans else self._operands(value)

    def _operands(self, value: ov.Output) -> list[ov.Output]:
        """Those that its span follows from."""
        kind, operands = value.get_node().get_type_name(), list(value.get_node().input_values())
        if chosen := _chosen_operands(value.get_node()):
            return [operands[operand] for operand in chosen]
        if kind == "Abs" or (kind in _COMPUTING and is_wide_integer(value)):
            return operands
        return [known[value] for known in (self._outside, self._strides) if value in known]

    def _computed(self, value: ov.Output) -> Span:
        node, spans = value.get_node(), [self._spans[operand] for operand in self._operands(value)]
        kind, sizes = node.get_type_name(), [span.magnitude for span in spans]
        match kind:
            case "Constant" if is_wide_integer(value) and node.data.size:
                return Span(int(node.data.min()), int(node.data.max()))
            case _ if kind in ("Bucketize", "NonZero", "ShapeOf") or (kind == "TopK" and value.get_index()):
                return _POSITIONS
            case "Sign":
                return Span(-1, 1)
            case "Clamp":
                return Span(node.get_attributes()["min"], node.get_attributes()["max"])
            case _ if not spans:
                return _UNBOUNDED
            case "Parameter" if value in self._strides:
                return _around(*spans[0], *(start + _SIZE * stride for start, stride in product(*spans)))
            case "Abs":
                return Span(0, sizes[0])
            case "BitwiseAnd":
                return min((Span(0, span.high) for span in spans if span.low >= 0), default=_UNBOUNDED)
            case "Divide" | "FloorMod" | "Mod":
                most = sizes[kind != "Divide"]
                return Span(0 if min(spans).low >= 0 else -most, most)
            case "Power":
                most = float(max(sizes[0], 1)) ** min(sizes[1], 32)
                return Span(-most, most)
            case "MatMul":
                shape, is_turned = node.get_input_partial_shape(1), node.get_attributes()["transpose_b"]
                inner = shape[-1 if is_turned or shape.rank == 1 else -2] if shape.rank.is_static else ov.Dimension()
                most = sizes[0] * sizes[1] * (inner.get_length() if inner.is_static else _SIZE)
                return Span(-most, most)
            case "Pad":
                return _around(0, *spans[0], *chain(*spans[3:]))
            case _ if kind in _SUMS:
                most = sizes[0] * _summands(node)
                return Span(0 if spans[0].low >= 0 else -most, most)
            case _ if kind in _MONOTONE:
                return _around(*starmap(_MONOTONE[kind], product(*spans)))
        return _around(*chain(*spans))


def is_wide_integer(value: ov.Output) -> bool:
    return value.get_element_type() in (ov.Type.i32, ov.Type.i64)


def axes_of(node: ov.Node) -> list[int] | None:
    """Those along which it sums, the innermost first."""
    shape, axes = static_shape(node.input_value(0)), static_elements(Lifter()(node.input_value(1)))
    if shape is None or axes is None:
        return None
    return [axis for axis in reversed(range(len(shape))) if axis in axes or axis - len(shape) in axes]


def _summands(node: ov.Node) -> int:
    shape, axes = static_shape(node.input_value(0)), axes_of(node)
    if shape is None or axes is None:
        return _SIZE
    sizes = [shape[axis] for axis in axes]
    return 0 if 0 in shape else max(math.prod(filter(None, sizes)), _SIZE * (None in sizes))


def _chosen_operands(node: ov.Node) -> range:
    kind = node.get_type_name()
    accumulates = kind == "ScatterElementsUpdate" and node.get_attributes().get("reduction", "none") != "none"
    return range(0 if accumulates else node.get_input_size())[_CHOOSING.get(kind, slice(0))]


def _stride(variable: ov.Output, update: ov.Node) -> ov.Output | None:
    counts = update.get_type_name() == "Add" and update.input_value(0) == variable
    return update.input_value(1) if counts and sources_of(update)[1].get_type_name() == "Constant" else None


def _around(*numbers: float) -> Span:
    return Span(min(numbers), max(numbers))


def _held_by(number_type: ov.Type) -> Span:
    """A device holds no integer in more than 32 bits."""
    if number_type == ov.Type.boolean:
        return Span(0, 1)
    if not number_type.is_integral():
        return _UNBOUNDED
    count = 2 ** min(number_type.get_bitwidth(), 32)
    return Span(-count // 2, count // 2 - 1) if number_type.is_signed() else Span(0, count - 1)
