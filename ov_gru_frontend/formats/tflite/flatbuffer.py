"""The few parts of a .tflite file that OpenVINO does not hand out, and edits that leave the rest in its place."""

import enum
import struct
from collections import Counter
from functools import cached_property
from typing import NamedTuple

import flatbuffers.table
from flatbuffers.number_types import Int8Flags, Int32Flags, Uint8Flags, Uint32Flags

from ..limits import check_calls, check_nodes

# The fields that are read, by their place in TensorFlow Lite's schema.
_FIELDS = {
    "model": {"operator_codes": 1, "subgraphs": 2, "signatures": 7},
    "operator code": {"custom_code": 1},
    "subgraph": {"tensors": 0, "inputs": 1, "outputs": 2, "operators": 3},
    "tensor": {"shape": 0, "type": 1, "name": 3, "is_variable": 5, "shape_signature": 7},
    "operator": {"inputs": 1, "options_type": 3, "options": 4},
    "branches": {"first": 0, "second": 1},  # IfOptions and WhileOptions
    "transposed convolution": {"activation": 3},
    "signature": {"inputs": 0, "outputs": 1, "key": 2, "subgraph": 4},
    "port": {"name": 0, "tensor": 1},
}
_OPTIONS_WITH_BRANCHES = (92, 93)
_TRANSPOSED_CONVOLUTION_OPTIONS = 49
_OFFSET = struct.Struct("<I")


class TensorType(enum.IntEnum):
    FLOAT32 = 0
    RESOURCE = 13
    VARIANT = 14


class Signature(NamedTuple):
    subgraph: int
    inputs: dict[str, int]  # from names to tensors
    outputs: dict[str, int]


class _Table:
    def __init__(self, data: bytearray, position: int, kind: str) -> None:
        self._table, self._fields = flatbuffers.table.Table(data, position), _FIELDS[kind]

    def _offset(self, field: str) -> int:
        return int(self._table.Offset(4 + 2 * self._fields[field]))

    def place(self, field: str) -> int | None:
        """Of the field's value in the file. One that has its default is not stored."""
        return self._table.Pos + offset if (offset := self._offset(field)) else None

    def number(self, field: str, kind: type = Uint32Flags) -> int:
        return int(self._table.Get(kind, place)) if (place := self.place(field)) else 0

    def text(self, field: str) -> str:
        return bytes(self._table.String(place)).decode(errors="replace") if (place := self.place(field)) else ""

    def child(self, field: str, kind: str) -> "_Table":
        return _Table(self._table.Bytes, self._table.Indirect(self.place(field)), kind)

    def places(self, field: str) -> range:
        """Of the items of a vector of tables or of 32-bit numbers."""
        if not (offset := self._offset(field)):
            return range(0)
        start = self._table.Vector(offset)
        return range(start, start + _OFFSET.size * self._table.VectorLen(offset), _OFFSET.size)

    def numbers(self, field: str) -> list[int]:
        return [int(self._table.Get(Int32Flags, place)) for place in self.places(field)]

    def children(self, field: str, kind: str) -> list["_Table"]:
        return [_Table(self._table.Bytes, self._table.Indirect(place), kind) for place in self.places(field)]


class Flatbuffer:
    """Reading a damaged one raises struct.error, TypeError or IndexError."""

    def __init__(self, data: bytes) -> None:
        self.data = bytearray(data)
        self._model = _Table(self.data, _OFFSET.unpack_from(data)[0], "model")

    @property
    def _subgraphs(self) -> list[_Table]:
        return self._model.children("subgraphs", "subgraph")

    @cached_property
    def _tensors(self) -> list[_Table]:
        return [tensor for subgraph in self._subgraphs for tensor in subgraph.children("tensors", "tensor")]

    def signatures(self) -> dict[str, Signature]:
        def ports(signature: _Table, side: str) -> dict[str, int]:
            return {port.text("name"): port.number("tensor") for port in signature.children(side, "port")}

        return {
            each.text("key"): Signature(each.number("subgraph"), ports(each, "inputs"), ports(each, "outputs"))
            for each in self._model.children("signatures", "signature")
        }

    def tensor_names(self) -> list[str]:
        """Of the first subgraph."""
        return [tensor.text("name") for tensor in self._subgraphs[0].children("tensors", "tensor")]

    def shape_of(self, tensor: int) -> list[int]:
        """In the first subgraph. An open size is -1."""
        table = self._subgraphs[0].children("tensors", "tensor")[tensor]
        return table.numbers("shape_signature") or table.numbers("shape")

    def plain_signature(self) -> Signature:
        """The first subgraph's ports under their tensors' names, for a file from before there were signatures."""
        names, first = self.tensor_names(), self._subgraphs[0]
        return Signature(
            0, *({names[tensor]: tensor for tensor in first.numbers(side)} for side in ("inputs", "outputs"))
        )

    def tensor_types(self) -> set[int]:
        return {tensor.number("type", Int8Flags) for tensor in self._tensors}

    def has_variable_tensors(self) -> bool:
        return any(tensor.number("is_variable", Uint8Flags) for tensor in self._tensors)

    def custom_operations(self) -> set[str]:
        return {code.text("custom_code") for code in self._model.children("operator_codes", "operator code")} - {""}

    def transposed_activations(self) -> list[tuple[list[str], int]]:
        """The names of each transposed convolution's operands, and its activation. 0 is none."""
        found = []
        for subgraph in self._subgraphs:
            tensors = subgraph.children("tensors", "tensor")
            for operator in subgraph.children("operators", "operator"):
                if operator.number("options_type", Uint8Flags) == _TRANSPOSED_CONVOLUTION_OPTIONS:
                    names = [tensors[tensor].text("name") for tensor in operator.numbers("inputs") if tensor >= 0]
                    options = operator.child("options", "transposed convolution")
                    found.append((names, options.number("activation", Int8Flags)))
        return found

    def check_limits(self) -> None:
        subgraphs = self._subgraphs
        check_nodes(sum(len(subgraph.places("operators")) for subgraph in subgraphs))

        def contents(index: int) -> tuple[int, list[int]]:
            operators = subgraphs[index].children("operators", "operator")
            calls = [each for each in operators if each.number("options_type", Uint8Flags) in _OPTIONS_WITH_BRANCHES]
            options = [call.child("options", "branches") for call in calls]
            return len(operators), [each.number(field, Int32Flags) for each in options for field in _FIELDS["branches"]]

        check_calls(0, contents)

    def bring_to_front(self, subgraph: int) -> None:
        """OpenVINO converts only the first subgraph. No loop or branch refers to that of a signature."""
        places = self._model.places("subgraphs")
        first, other = (place + _OFFSET.unpack_from(self.data, place)[0] for place in (places[0], places[subgraph]))
        self._point(places[0], other)
        self._point(places[subgraph], first)

    def make_names_distinct(self) -> None:
        """OpenVINO connects a subgraph's tensors by their names, which TensorFlow Lite neither reads nor checks."""
        for subgraph in self._subgraphs:
            tensors = subgraph.children("tensors", "tensor")
            counts = Counter(tensor.text("name") for tensor in tensors)
            for index, tensor in enumerate(tensors):
                name, place = tensor.text("name"), tensor.place("name")
                if place and (counts[name] > 1 or not name):
                    self._point(place, self._append(f"{name or 'tensor'}#{index}"))

    def retype(self, old: TensorType, new: TensorType) -> None:
        for tensor in self._tensors:
            if (place := tensor.place("type")) and tensor.number("type", Int8Flags) == old:
                self.data[place] = new

    def _point(self, place: int, target: int) -> None:
        _OFFSET.pack_into(self.data, place, target - place)

    def _append(self, text: str) -> int:
        self.data += bytes(-len(self.data) % _OFFSET.size)
        start, encoded = len(self.data), text.encode()
        self.data += _OFFSET.pack(len(encoded)) + encoded + b"\0"
        return start
