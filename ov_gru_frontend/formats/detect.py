"""Tells a model's format by its content."""

import enum
import mmap
import re
from pathlib import Path

from ..errors import Error
from .tensorflow import schema
from .tensorflow.protobuf import BinaryMessage, Malformed, Message, follow, string

GIB = 1 << 30
PROTOBUF_LIMIT = 2 * GIB
_HEAD = 4096
_OTHER_FORMATS = {
    rb"....TFL3": "a TensorFlow Lite model. Give the TensorFlow model that it was made from",
    rb"\x1f\x8b|BZh|\xfd7zXZ|.{257}ustar": "an archive. Unpack it first",
    rb"(?i)\s*<(!doctype html|html)": "a web page. Download the raw file instead",
    rb"\s*\{": "JSON, which holds no weights. Give the whole model, as `model.save` writes it",
    rb"\x80[\x02-\x05]": "a Python pickle, which is never opened. Save the model with `model.save`",
    rb"\s*saved_model_schema_version": "a SavedModel in text form, which OpenVINO cannot read. Save it in binary form",
}


class Format(enum.Enum):
    GRAPH = enum.auto()
    TEXT_GRAPH = enum.auto()
    META_GRAPH = enum.auto()
    SAVED_MODEL = enum.auto()
    IR = enum.auto()
    KERAS_HDF5 = enum.auto()
    KERAS_ZIP = enum.auto()


def locate(path: Path) -> Path:
    """The file that describes the model, given that file, its folder, or any name of its checkpoint."""
    if path.is_dir():
        files = sorted(path.iterdir())
        found = [file for file in files if file.name.lower() in ("saved_model.pb", "saved_model.pbtxt")][:1]
        found = found or [file for file in files if file.suffix.lower() == ".meta"]
        if len(found) == 1:
            return found[0]
        if found:
            raise Error(f"the folder holds {len(found)} checkpoints. Name one, such as {found[-1].name}.")
        raise Error("the folder holds no saved_model.pb and no .meta file. Name the model's file.")
    if path.name == "checkpoint" and path.is_file():
        return locate(path.parent)
    prefix, is_weights = re.subn(r"\.(index|data-\d+-of-\d+)$", "", path.name)
    if is_weights or not path.exists():
        if (meta := path.parent / f"{prefix}.meta").is_file():
            return meta
        if (path.parent / f"{prefix}.index").is_file():
            raise Error("the checkpoint holds weights but no graph. Give its .meta file, or export a SavedModel.")
    return path


def read_head(path: Path, what: str = "the file") -> bytes:
    """The first bytes of a file that must hold something."""
    if not path.exists():
        raise Error(f"{what} does not exist. Check the path.")
    if not path.is_file():
        raise Error(f"{what} is not a regular file. Save the model to a file first.")
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if not head:
        raise Error(f"{what} is empty. Copy or export the model again.")
    if head.startswith(b"version https://git-lfs"):
        raise Error(f"{what} is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.")
    return head


def detect(path: Path) -> Format:
    head = read_head(path)
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        return Format.KERAS_HDF5
    if head.startswith(b"PK\x03\x04"):
        return Format.KERAS_ZIP
    if re.match(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*<net\b", head, re.DOTALL):
        return Format.IR
    if re.match(rb"(\s|#[^\n]*\n)*(node|library|versions)\s*:?\s*[{<]", head):
        return Format.TEXT_GRAPH
    if head[0] in b"\x08\x0a\x12\x22" and re.search(rb"[\x00-\x08\x0e-\x1f]", head):  # a first key, and not text
        try:
            if found := _binary_format(BinaryMessage(map_protobuf(path))):
                return found
        except Malformed:
            if head[0] in b"\x08\x0a":
                raise truncated() from None
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, head, re.DOTALL):
            raise Error(f"the file is {what}.")
    check_size(path.stat().st_size, PROTOBUF_LIMIT, "the file")
    raise Error(
        "the file is damaged, or is not a TensorFlow model. "
        "Give a .pb, .pbtxt, .meta, .h5 or .keras file, a SavedModel, or IR."
    )


def truncated(what: str = "the file") -> Error:
    return Error(f"{what} is truncated or damaged. Copy or export the model again.")


def check_size(size: int, limit: int, what: str) -> None:
    if size >= limit:
        raise Error(
            f"{what} takes {size / GIB:.1f} GiB, and the limit is {limit // GIB} GiB. "
            "Export the model as a SavedModel, whose variables have no limit."
        )


def map_protobuf(path: Path) -> memoryview:
    check_size(path.stat().st_size, PROTOBUF_LIMIT, "the file")
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _binary_format(message: Message) -> Format | None:
    """The three formats nest, so the depth at which nodes appear tells them apart."""
    depths = {
        Format.GRAPH: (),
        Format.META_GRAPH: (schema.GRAPH_DEF,),
        Format.SAVED_MODEL: (schema.META_GRAPHS, schema.GRAPH_DEF),
    }
    for found, path in depths.items():
        try:
            nodes = follow(message, *path, schema.NODES)
        except Malformed:
            continue
        if nodes and re.fullmatch(r"[\w.>-]+", string(nodes[0], schema.OP)):
            return found
    return None
