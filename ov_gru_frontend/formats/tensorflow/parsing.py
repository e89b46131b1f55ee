"""Parses TensorFlow's protobuf files, binary and text."""

import re
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError

from ...errors import Error
from ..files import GIB, check_size, truncated
from .schema import GraphDef, MetaGraphDef, SavedModel

PROTOBUF_LIMIT = 2 * GIB
_LONG_LINE = 4096
_STRING = re.compile(r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?""")
_PIECE = re.compile(r"(?:\\?.[^\\]*+){1,1024}+", re.DOTALL)  # of a string, ending where an escape begins


def parse_binary(path: Path) -> Any:
    """A GraphDef, a MetaGraphDef, a SavedModel or None. They nest, so the depth of the nodes tells them apart."""
    check_size(path.stat().st_size, PROTOBUF_LIMIT, "the file")
    data = path.read_bytes()
    for kind in (GraphDef, MetaGraphDef, SavedModel):
        message = _parsed(kind, data)
        if message is not None and any(map(_begins_with_a_node, _graphs_in(message))):
            return message
    if data.startswith((b"\x08", b"\x0a")) and _parsed(Empty, data) is None:
        raise truncated()
    return None


def _parsed(kind: Any, data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except DecodeError:
        return None


def _graphs_in(message: Any) -> list[Any]:
    if isinstance(message, SavedModel):
        return [meta_graph.graph_def for meta_graph in message.meta_graphs]
    return [message.graph_def if isinstance(message, MetaGraphDef) else message]


def _begins_with_a_node(graph_def: Any) -> bool:
    return bool(graph_def.node and re.fullmatch(r"[\w.>-]+", graph_def.node[0].op))


def parse_text(path: Path) -> Any:
    """A GraphDef."""
    check_size(path.stat().st_size, PROTOBUF_LIMIT, "the file")
    # A byte that is not UTF-8 becomes the escape that stands for it.
    with path.open(encoding="utf-8-sig", errors="backslashreplace") as lines:
        try:
            return text_format.ParseLines(map(_with_short_strings, lines), GraphDef())
        except text_format.ParseError as error:
            place = f" at line {error.GetLine()}" if error.GetLine() else ""
            reason = re.sub(r"^[\d:]+ : ('.*': )?", "", str(error), flags=re.DOTALL)[:120].strip(".\n")
            raise Error(
                f"the file is truncated or damaged{place} ({reason}). Copy it again, or export it in binary form."
            ) from None
        except (RecursionError, ValueError):
            raise truncated() from None


def _with_short_strings(line: str) -> str:
    """The library's tokeniser takes over 100 bytes for each byte of a string. It joins adjacent strings."""
    if len(line) <= _LONG_LINE:
        return line
    return _STRING.sub(lambda string: (string[0][0] * 2).join(_PIECE.findall(string[0])), line)
