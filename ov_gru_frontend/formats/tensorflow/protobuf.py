"""Reads protobuf messages, binary or text, without their schema, so that TensorFlow need not be installed."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

Bytes = bytes | memoryview
_VARINT, _FIXED64, _LENGTH_DELIMITED, _FIXED32 = 0, 1, 2, 5


class Malformed(Exception):
    """The bytes are not a whole message."""


class Field(NamedTuple):
    number: int  # its key in the binary format
    name: str  # and in the text format


class Message(Protocol):
    def messages(self, field: Field) -> list["Message"]: ...

    def strings(self, field: Field) -> list[str]: ...

    def scalars(self, field: Field) -> list[int | str]:
        """Integers, booleans and enums. The text format spells the last two by name."""


def follow(message: Message, *path: Field) -> list[Message]:
    """All messages at the end of a path of fields."""
    found = [message]
    for field in path:
        found = [child for parent in found for child in parent.messages(field)]
    return found


def string(message: Message, field: Field) -> str:
    return "".join(message.strings(field)[-1:])


class BinaryMessage:
    """Splits one level at a time and copies nothing, so weights are never touched."""

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self._fields: dict[int, list[int | memoryview]] = defaultdict(list)
        for number, value, _ in _split(data):
            self._fields[number].append(value)

    def messages(self, field: Field) -> list[Message]:
        return [BinaryMessage(value) for value in self._fields[field.number] if isinstance(value, memoryview)]

    def strings(self, field: Field) -> list[str]:
        return [str(value, errors="replace") for value in self._fields[field.number] if isinstance(value, memoryview)]

    def scalars(self, field: Field) -> list[int | str]:
        values: list[int] = []
        for value in self._fields[field.number]:
            values.extend([value] if isinstance(value, int) else _unpack(value))
        return [value - (1 << 64) if value >> 63 else value for value in values]

    def without(self, field: Field) -> Iterator[memoryview]:
        """The message's bytes, less one field."""
        return (span for number, _, span in _split(self.data) if number != field.number)


def wrap(field: Field, parts: Sequence[Bytes]) -> list[Bytes]:
    """The bytes of a message whose one field holds `parts`."""
    length, header = sum(map(len, parts)), [field.number << 3 | _LENGTH_DELIMITED]
    while length >= 0x80:
        length, low = divmod(length, 0x80)
        header.append(low | 0x80)
    return [bytes([*header, length]), *parts]


def _split(data: memoryview) -> Iterator[tuple[int, int | memoryview, memoryview]]:
    """Each field's number, its value, and the bytes that hold both."""
    start = 0
    while start < len(data):
        key, position = _varint(data, start)
        value: int | memoryview
        if key & 7 == _VARINT:
            value, end = _varint(data, position)
        elif key & 7 == _LENGTH_DELIMITED:
            length, position = _varint(data, position)
            end = position + length
            value = data[position:end]
        elif key & 7 in (_FIXED32, _FIXED64):
            value, end = 0, position + (4 if key & 7 == _FIXED32 else 8)
        else:
            raise Malformed
        if end > len(data) or key >> 3 == 0:
            raise Malformed
        yield key >> 3, value, data[start:end]
        start = end


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise Malformed


def _unpack(data: memoryview) -> Iterator[int]:
    position = 0
    while position < len(data):
        value, position = _varint(data, position)
        yield value


_TOKEN = re.compile(rb""""[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'|#.*|[\w.+-]+|[^\s:,;]""")


def text_without(text: memoryview, name: bytes) -> Iterator[memoryview]:
    """A text message, less every nested message of that name."""
    start, depth = 0, None  # the depth within a dropped message
    for match in _TOKEN.finditer(text):
        token = match.group()
        if depth is None and token == name:
            yield text[start : match.start()]
            depth = 0
        elif depth is not None:
            depth += (token == b"{") - (token == b"}")
            if depth == 0:
                start, depth = match.end(), None
    yield text[start:]


class TextMessage:
    def __init__(self) -> None:
        self._fields: dict[bytes, list[bytes | TextMessage]] = defaultdict(list)

    @classmethod
    def parse(cls, text: memoryview) -> "TextMessage":
        open_messages, name, in_list = [cls()], b"", False
        for match in _TOKEN.finditer(text):
            token = match.group()
            if token.startswith(b"#"):
                continue
            if token in (b"[", b"]"):
                in_list = token == b"["
                name = name if in_list else b""
            elif token in (b"{", b"<") and name:
                child = cls()
                open_messages[-1]._fields[name].append(child)
                open_messages.append(child)
                name = b""
            elif token in (b"}", b">") and len(open_messages) > 1 and not name:
                open_messages.pop()
            elif name:
                open_messages[-1]._fields[name].append(token)
                name = name if in_list else b""
            elif token[:1].isalpha():
                name = token
            else:
                raise Malformed
        if name or len(open_messages) > 1:
            raise Malformed
        return open_messages[0]

    def messages(self, field: Field) -> list[Message]:
        return [value for value in self._fields[field.name.encode()] if isinstance(value, TextMessage)]

    def strings(self, field: Field) -> list[str]:
        unescaped = (codecs.decode(token[1:-1], "unicode_escape") for token in self._tokens(field))
        return [text.encode("latin-1", "replace").decode(errors="replace") for text in unescaped]

    def scalars(self, field: Field) -> list[int | str]:
        return [int(token) if token.lstrip(b"-").isdigit() else token.decode() for token in self._tokens(field)]

    def _tokens(self, field: Field) -> list[bytes]:
        return [value for value in self._fields[field.name.encode()] if isinstance(value, bytes)]
