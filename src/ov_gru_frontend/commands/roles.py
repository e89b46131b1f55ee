"""Tells what an input means from how the model uses it."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

import openvino as ov

_KEEPS_VALUES = {"Convert", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Slice", "StridedSlice", "Tile"}
_KEEPS_MEANING = _KEEPS_VALUES | {"Add", "Concat", "Maximum", "Minimum", "Select", "Split", "ReverseSequence", "Pad"}


class Kind(enum.Enum):
    FEATURES = enum.auto()
    TOKENS = enum.auto()
    LENGTHS = enum.auto()
    MASK = enum.auto()
    SWITCH = enum.auto()  # a scalar: a training flag, a keep rate, a count


class Role(NamedTuple):
    kind: Kind
    vocabulary: int = 2  # for tokens; ids of unknown use are 0 or 1


def role_of(port: ov.Output) -> Role:
    element_type, shape = port.get_element_type(), port.get_partial_shape()
    uses = list(_uses(port))
    if sizes := [size for use in uses if (size := _table_size(use))]:
        return Role(Kind.TOKENS, min(sizes))
    rank = shape.rank.get_length() if shape.rank.is_static else None
    if rank == 0 or (rank is None and element_type == ov.Type.boolean):
        return Role(Kind.SWITCH)
    if element_type == ov.Type.boolean:
        return Role(Kind.MASK)
    is_whole = element_type.is_integral() or any(map(_makes_integers, uses))
    if is_whole and (rank == 1 or (rank == 2 and shape[1] == 1)):
        return Role(Kind.LENGTHS)
    return Role(Kind.TOKENS if element_type.is_integral() else Kind.FEATURES)


def _uses(port: ov.Output) -> Iterator[ov.Input]:
    pending, seen = [port], set()
    while pending:
        for use in pending.pop().get_target_inputs():
            yield use
            node = use.get_node()
            passes = use.get_index() == 0 or node.get_type_name() in ("Add", "Concat", "Select")
            if passes and node.get_type_name() in _KEEPS_MEANING and node not in seen:
                seen.add(node)
                pending.extend(node.outputs())


def _table_size(use: ov.Input) -> int | None:
    node = use.get_node()
    if node.get_type_name() == "OneHot" and use.get_index() == 0 and (depth := _constant(node.input_value(1))):
        return int(depth.get_data().item())
    if node.get_type_name() == "Gather" and use.get_index() == 1 and _constant(node.input_value(0)):
        shape, axis = node.get_input_partial_shape(0), _constant(node.input_value(2))
        return int(shape.to_shape()[int(axis.get_data().item())]) if axis and shape.is_static else None
    return None


def _constant(value: ov.Output) -> ov.Node | None:
    node = value.get_node()
    while node.get_type_name() in _KEEPS_VALUES:
        node = node.input_value(0).get_node()
    return node if node.get_type_name() == "Constant" else None


def _makes_integers(use: ov.Input) -> bool:
    node = use.get_node()
    return bool(node.get_type_name() == "Convert" and node.get_output_element_type(0).is_integral_number())
