"""One table of a .tflite file, read and edited in place."""

import struct
from collections.abc import Sequence

import flatbuffers.table
from flatbuffers.number_types import Float32Flags, Int32Flags, Uint32Flags

# The fields that are read, by their place in TensorFlow Lite's schema. An operator's name stands for its options.
_FIELDS = {
    "model": {"operator_codes": 1, "subgraphs": 2, "buffers": 4, "signatures": 7},
    "operator code": {"builtin_code": 0, "custom_code": 1},
    "subgraph": {"tensors": 0, "inputs": 1, "outputs": 2, "operators": 3},
    "tensor": {"shape": 0, "type": 1, "buffer": 2, "name": 3, "rounding": 4, "is_variable": 5, "shape_signature": 7},
    "rounding": {"scales": 2, "zero_points": 3},
    "buffer": {"data": 0},
    "operator": {"code": 0, "inputs": 1, "outputs": 2, "options_type": 3, "options": 4},
    "signature": {"inputs": 0, "outputs": 1, "key": 2, "subgraph": 4},
    "port": {"name": 0, "tensor": 1},
    "IF or WHILE": {"first": 0, "second": 1},
    "TRANSPOSE_CONV": {"activation": 3},
    "UNIDIRECTIONAL_SEQUENCE_RNN": {"time_major": 0, "activation": 1},
    "UNIDIRECTIONAL_SEQUENCE_LSTM": {"activation": 0, "cell_clip": 1, "proj_clip": 2, "time_major": 3},
    "BIDIRECTIONAL_SEQUENCE_RNN": {"time_major": 0, "activation": 1, "merges": 2},
    "BIDIRECTIONAL_SEQUENCE_LSTM": {"activation": 0, "cell_clip": 1, "proj_clip": 2, "merges": 3, "time_major": 4},
}
_OFFSET = struct.Struct("<I")


class Table:
    """Reading a damaged one raises struct.error, TypeError or IndexError."""

    def __init__(self, data: bytearray, place: int, kind: str) -> None:
        """`place` is that of the offset that points to it."""
        self._data, self._fields = data, _FIELDS[kind]
        self._table = flatbuffers.table.Table(data, place + _OFFSET.unpack_from(data, place)[0])

    def _offset(self, field: str) -> int:
        return int(self._table.Offset(4 + 2 * self._fields[field])) if field in self._fields else 0

    def place(self, field: str) -> int | None:
        """Of the field's value in the file. One that has its default is not stored."""
        return self._table.Pos + offset if (offset := self._offset(field)) else None

    def number(self, field: str) -> int:
        return int(self._table.Get(Uint32Flags, place)) if (place := self.place(field)) else 0

    def byte(self, field: str, default: int = 0) -> int:
        return self._data[place] if (place := self.place(field)) else default

    def real(self, field: str) -> float:
        return float(self._table.Get(Float32Flags, place)) if (place := self.place(field)) else 0.0

    def raw(self, field: str) -> bytes:
        return bytes(self._table.String(place)) if (place := self.place(field)) else b""

    def text(self, field: str) -> str:
        return self.raw(field).decode(errors="replace")

    def child(self, field: str, kind: str) -> "Table":
        if (place := self.place(field)) is None:
            raise IndexError(field)
        return Table(self._data, place, kind)

    def places(self, field: str) -> range:
        """Of the items of a vector of tables or of 32-bit numbers."""
        if not (offset := self._offset(field)):
            return range(0)
        start = self._table.Vector(offset)
        return range(start, start + _OFFSET.size * self._table.VectorLen(offset), _OFFSET.size)

    def numbers(self, field: str) -> list[int]:
        return [int(self._table.Get(Int32Flags, place)) for place in self.places(field)]

    def children(self, field: str, kind: str) -> list["Table"]:
        return [Table(self._data, place, kind) for place in self.places(field)]

    # A field that is not stored has no room for a value, so these leave it as it is.

    def set_byte(self, field: str, value: int) -> None:
        if place := self.place(field):
            self._data[place] = value

    def set_text(self, field: str, text: str) -> None:
        self._append(field, len(text.encode()), text.encode() + b"\0")

    def set_numbers(self, field: str, numbers: Sequence[int]) -> None:
        self._append(field, len(numbers), struct.pack(f"<{len(numbers)}i", *numbers))

    def set_children(self, field: str, children: Sequence["Table"]) -> None:
        """Some of those that it has, in any order."""
        if places := self.places(field):
            _OFFSET.pack_into(self._data, places.start - _OFFSET.size, len(children))
        for place, child in zip(places, children, strict=False):
            _OFFSET.pack_into(self._data, place, child._table.Pos - place)

    def _append(self, field: str, length: int, items: bytes) -> None:
        if place := self.place(field):
            self._data += bytes(-len(self._data) % _OFFSET.size)
            _OFFSET.pack_into(self._data, place, len(self._data) - place)
            self._data += _OFFSET.pack(length) + items
