"""Finds what a fixed number of frames hides: values that are computed from it, and slices that do nothing at one frame.

It reads a model as it was translated, since fusion folds and drops such nodes.
"""

from collections.abc import Iterable, Iterator, Set

import numpy as np
import openvino as ov

from ..graph.bodies import from_shapes_alone, nodes_of_kind, sources_of
from ..graph.kinds import LOOPS, RESHAPES, SLICES
from ..graph.uses import users_of
from ..graph.walk import reachable
from ..terms.evaluate import integers, uniform
from ..terms.functions import ELEMENTWISE
from ..terms.lift import Lifter, static_shape, type_name
from ..terms.operations import Reverse
from ..terms.pool import term_pool, variable
from ..terms.rules import RULES
from ..terms.term import FLOAT_TYPES, Integer, Symbol, Term
from .layers import layer_name
from .outcome import Hindrance
from .time_axis.timeless import SHAPE_OPERAND
from .time_axis.timing import DEPENDS_ON_LENGTH, OUT_OF_ORDER

_DATA = frozenset({"Multinomial", "Parameter", "RandomUniform", "ReadValue", "Result"})
_TAKING_SIZES_AS_REALS = LOOPS | {"Interpolate"}
_WEIGHTLESS = ELEMENTWISE | RESHAPES | {"Broadcast", "Concat", "Tile"}


def hidden_hindrances(model: ov.Model, frames: int, longer: ov.Model | None) -> list[Hindrance]:
    """`longer` is the same model, traced for more frames."""
    with term_pool():
        counting = [*_counting(model, frames), *(_with_new_values(longer, model) if longer else ())]
        found = [Hindrance(layer_name(node), DEPENDS_ON_LENGTH) for node in counting]
        return [*found, *((*_idle_slices(model), *_idle_gathers(model)) if frames == 1 else ())]


def _counting(model: ov.Model, frames: int) -> Iterator[ov.Node]:
    """The nodes where data meets real numbers that come from a size as large as the chunk."""
    lift, count = Lifter(), Integer.of(Symbol(variable("i64", ())))
    without_data, counted = set[ov.Node](), set[ov.Node]()

    def is_counted(node: ov.Node, operand: int, value: ov.Output) -> bool:
        if value.get_element_type().is_real():
            return value.get_node() in counted
        is_a_shape = operand == SHAPE_OPERAND.get(node.get_type_name())
        return not (is_a_shape or lift(value).is_constant or uniform(lift(value)) is not None)

    for node in model.get_ordered_ops():
        kind, is_real = node.get_type_name(), any(port.get_element_type().is_real() for port in node.outputs())
        if kind == "ShapeOf" and (sizes := static_shape(measured := node.input_value(0))) is not None:
            features = len(sizes) - 1 if measured.get_element_type().is_real() else None
            own = [count if size == frames and at != features else Integer(size or 1) for at, size in enumerate(sizes)]
            lift.note(node.output(0), integers(own, type_name(node.output(0))))
            without_data.add(node)
        elif kind not in _DATA and without_data.issuperset(sources_of(node)):
            without_data.add(node)
            if is_real and any(is_counted(node, *pair) for pair in enumerate(node.input_values())):
                counted.add(node)
        elif is_real and kind not in _TAKING_SIZES_AS_REALS and not counted.isdisjoint(sources_of(node)):
            yield node


def _with_new_values(longer: ov.Model, model: ov.Model) -> Iterator[ov.Node]:
    """The users of constants that Python has computed from the number of frames. Zeros and ones only fill."""
    own, others = _constants(model), _constants(longer)
    known = np.concatenate([[0, 1], *(node.get_data().flat for data, node in own.items() if data not in others)])
    for data, node in others.items():
        if data not in own and not np.isin(node.get_data(), known).all():
            yield min(users_of(node.output(0)), key=layer_name)


def _constants(model: ov.Model) -> dict[bytes, ov.Node]:
    reals = (node for node in nodes_of_kind(model, "Constant") if node.get_element_type().is_real())
    return {node.get_data().tobytes(): node for node in reals}


def _idle_slices(model: ov.Model) -> Iterator[Hindrance]:
    """Nobody reverses one position, or combines it with a slice that is all of it, unless that is time."""
    lift = Lifter()
    for node in nodes_of_kind(model, *SLICES):
        x = lift(node.input_value(0))
        if x.dtype not in FLOAT_TYPES or x.is_constant or 1 not in x.static_shape[:-1]:
            continue
        longer = variable(x.dtype, [2 if size == 1 else size for size in x.static_shape[:-1]] + [x.static_shape[-1]])
        part = RULES[node.get_type_name()]([longer, *map(lift, node.input_values()[1:])], node.get_attributes())
        sizes = static_shape(node.output(0)) or []
        if not isinstance(part, Term) or _less_units(sizes) != _less_units(x.static_shape):
            continue
        if isinstance(part.op, Reverse) and sizes[:-1][part.op.axis :][:1] == [1]:
            yield Hindrance(layer_name(node), OUT_OF_ORDER)
        elif _less_units(part.static_shape) != _less_units(longer.static_shape) and _meets_its_source(node):
            yield Hindrance(layer_name(node), DEPENDS_ON_LENGTH)


def _idle_gathers(model: ov.Model) -> Iterator[Hindrance]:
    """Nobody looks up a list of positions in an axis that has one, unless that list would reorder time."""
    without_data = from_shapes_alone(model)
    for node in nodes_of_kind(model, "Gather"):
        x, positions, _ = node.input_values()
        is_data = x.get_element_type().is_real() and x.get_node() not in without_data
        is_idle = static_shape(positions) == [1] and static_shape(x) == static_shape(node.output(0))
        if is_data and is_idle and positions.get_node() in without_data:
            yield Hindrance(layer_name(node), OUT_OF_ORDER)


def _less_units(shape: Iterable[int | None]) -> list[int | None]:
    return [size for size in shape if size != 1]


def _meets_its_source(part: ov.Node) -> bool:
    """Not by way of a product without the axis: that is how code for one frame passes a skip."""
    source = part.input_value(0)
    rank = source.get_partial_shape().rank
    while source.get_node().get_type_name() == "Transpose":  # which the frontend may have put in front of either
        source = source.get_node().input_value(0)

    def behind(start: ov.Output, kinds: Set[str]) -> set[ov.Output]:
        def next_values(value: ov.Output) -> list[ov.Output]:
            passed = kinds | {"MatMul"} if value.get_partial_shape().rank == rank else kinds
            return [node.output(0) for node in users_of(value) if node.get_type_name() in passed]

        return reachable([start], next_values)

    return not behind(part.output(0), _WEIGHTLESS | SLICES).isdisjoint(behind(source, _WEIGHTLESS))
