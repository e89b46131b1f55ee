"""Tells what an input means from how the model uses it."""

import enum
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import openvino as ov

from ..graph.bodies import inputs_of_bodies
from ..graph.kinds import LAYOUT
from ..graph.uses import uses_of

_KEEPS_VALUES = LAYOUT | {"Convert", "Identity", "Tile"}
_KEEPS_MEANING = _KEEPS_VALUES | {
    *("Add", "Clamp", "Concat", "ConvertLike", "Floor", "Gather", "Maximum", "Minimum", "Pad", "ReverseSequence"),
    *("Round", "Select", "Split", "Subtract", "VariadicSplit"),
}


class Kind(enum.Enum):
    FEATURES = enum.auto()
    TOKENS = enum.auto()
    LENGTHS = enum.auto()
    MASK = enum.auto()
    SWITCH = enum.auto()  # a scalar: a training flag, a keep rate, a count


class Role(NamedTuple):
    kind: Kind
    ids: range = range(2)  # for tokens; those of unknown use are 0 or 1


class _Use(NamedTuple):
    node: ov.Node
    operand: int
    offset: int  # that has been added on the way
    outside: Mapping[ov.Node, ov.Output]  # what the parameters of the bodies around it stand for


def role_of(port: ov.Output) -> Role:
    element_type, shape = port.get_element_type(), port.get_partial_shape()
    uses = list(_uses(port))
    tables = [range(max(0, -use.offset), size - use.offset) for use in uses if (size := _table_size(use))]
    if tables := [ids for ids in tables if ids]:  # Keras also adds the table's size, for negative ids
        return Role(Kind.TOKENS, min(tables, key=len))
    rank = shape.rank.get_length() if shape.rank.is_static else None
    if rank == 0 or (rank is None and element_type == ov.Type.boolean):
        return Role(Kind.SWITCH)
    if element_type == ov.Type.boolean:
        return Role(Kind.MASK)
    is_whole = element_type.is_integral() or any(map(_makes_integers, uses))
    if is_whole and (rank == 1 or (rank == 2 and shape[1] == 1)):
        return Role(Kind.LENGTHS)
    return Role(Kind.TOKENS if element_type.is_integral() else Kind.FEATURES)


def _uses(port: ov.Output) -> Iterator[_Use]:
    pending: list[tuple[ov.Output, int, Mapping[ov.Node, ov.Output]]] = [(port, 0, {})]
    seen = set()
    while pending:
        value, offset, outside = pending.pop()
        for node, operand in uses_of(value):
            yield (use := _Use(node, operand, offset, outside))
            kind = node.get_type_name()
            for _, sources in inputs_of_bodies(node):
                entries = [parameter for parameter, source in sources.items() if source == value]
                pending += [(parameter.output(0), offset, {**outside, **sources}) for parameter in entries]
            passes = kind in _KEEPS_MEANING and (operand == 0 or kind in ("Add", "Concat", "Select"))
            if (passes or (kind, operand) == ("ScatterNDUpdate", 2)) and node not in seen:
                seen.add(node)
                pending += [(output, offset + _shift(use), outside) for output in node.outputs()]


def _shift(use: _Use) -> int:
    sign = {"Add": 1, "Subtract": -1}.get(use.node.get_type_name())
    other = sign and _constant(use.node.input_value(1 - use.operand), use.outside)
    return int(sign * other.get_data().item()) if sign and other and other.get_data().size == 1 else 0


def _table_size(use: _Use) -> int | None:
    node, index = use.node, use.operand
    if node.get_type_name() == "OneHot" and index == 0 and (depth := _constant(node.input_value(1), use.outside)):
        return int(depth.get_data().item())
    if node.get_type_name() == "Gather" and index == 1 and _constant(node.input_value(0), use.outside):
        shape, axis = node.get_input_partial_shape(0), _constant(node.input_value(2), use.outside)
        return int(shape.to_shape()[int(axis.get_data().item())]) if axis and shape.is_static else None
    return None


def _constant(value: ov.Output, outside: Mapping[ov.Node, ov.Output]) -> ov.Node | None:
    node = value.get_node()
    while node.get_type_name() in _KEEPS_VALUES or node in outside:
        node = (outside[node] if node in outside else node.input_value(0)).get_node()
    return node if node.get_type_name() == "Constant" else None


def _makes_integers(use: _Use) -> bool:
    return bool(use.node.get_type_name() == "Convert" and use.node.get_output_element_type(0).is_integral_number())
