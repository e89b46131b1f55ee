"""Parses TensorFlow's protobuf files, binary and text."""

import io
import re
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError

from ...errors import Error
from ..files import GIB, check_size, truncated
from .graph_limits import check_stored_nodes
from .schema import SHALLOW, GraphDef, MetaGraphDef, SavedModel
from .text_blocks import prepare

PROTOBUF_LIMIT = 2 * GIB
_TEXT_KINDS = {  # by the first field
    **dict.fromkeys((b"node", b"library", b"versions"), GraphDef),
    **dict.fromkeys((b"meta_info_def", b"graph_def", b"saver_def", b"collection_def", b"signature_def"), MetaGraphDef),
    **dict.fromkeys((b"saved_model_schema_version", b"meta_graphs"), SavedModel),
}
TEXT_HEAD = rb"(?:\xef\xbb\xbf)?(?:\s|#[^\n]*\n)*+(%b)\s*(?::\s*\d|:?\s*[{<\[])" % b"|".join(_TEXT_KINDS)
_LONG_LINE = 4096
_STRING = re.compile(r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?""")
_PIECE = re.compile(r"(?:\\?.[^\\]*+){1,1024}+", re.DOTALL)  # of a string, ending where an escape begins


def parse_binary(path: Path) -> Any:
    """A GraphDef, a MetaGraphDef, a SavedModel or None. They nest, so the depth of the nodes tells them apart."""
    check_size(path.stat().st_size, PROTOBUF_LIMIT, "the file")
    data = path.read_bytes()
    for kind in (GraphDef, MetaGraphDef, SavedModel):
        _count_nodes(SHALLOW[kind], data)
        message = _parsed(kind, data)
        if message is not None and any(map(_begins_with_a_node, _graphs_in(message))):
            return message
    if data.startswith((b"\x08", b"\x0a")) and _parsed(Empty, data) is None:
        raise truncated()
    return None


def _count_nodes(kind: Any, data: bytes) -> None:
    message = _parsed(kind, data)
    for graph_def in () if message is None else _graphs_in(message):
        check_stored_nodes(graph_def)


def _parsed(kind: Any, data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except DecodeError:
        return None


def _graphs_in(message: Any) -> list[Any]:
    if hasattr(message, "meta_graphs"):
        return [meta_graph.graph_def for meta_graph in message.meta_graphs]
    return [getattr(message, "graph_def", message)]


def _begins_with_a_node(graph_def: Any) -> bool:
    return bool(graph_def.node and re.fullmatch(r"[\w.>-]+", graph_def.node[0].op))


def parse_text(path: Path) -> Any:
    """A GraphDef, a MetaGraphDef or a SavedModel."""
    check_size(path.stat().st_size, PROTOBUF_LIMIT, "the file")
    text = io.BytesIO(path.read_bytes())
    message = _text_kind(text.getvalue())()
    with text.getbuffer() as view:
        prepare(view)
    # A byte that is not UTF-8 becomes the escape that stands for it.
    with io.TextIOWrapper(text, encoding="utf-8-sig", errors="backslashreplace") as lines:
        try:
            text_format.ParseLines(map(_with_short_strings, lines), message)
        except text_format.ParseError as error:
            place = f" at line {error.GetLine()}" if error.GetLine() else ""
            reason = re.sub(r"^[\d:]+ : ('.*': )?", "", str(error), flags=re.DOTALL)[:120].strip(".\n")
            raise Error(
                f"the file is truncated or damaged{place} ({reason}). Copy it again, or export it in binary form."
            ) from None
        except ValueError:
            raise truncated() from None
    if not any(graph_def.node for graph_def in _graphs_in(message)):
        raise Error("the file holds no graph, so it may be truncated. Copy or export the model again.")
    return message


def _text_kind(text: bytes) -> Any:
    head = re.match(TEXT_HEAD, text)
    return _TEXT_KINDS[head[1]] if head else GraphDef


def _with_short_strings(line: str) -> str:
    """The library's tokeniser takes over 100 bytes for each byte of a string. It joins adjacent strings."""
    if len(line) <= _LONG_LINE:
        return line
    return _STRING.sub(lambda string: (string[0][0] * 2).join(_PIECE.findall(string[0])), line)
