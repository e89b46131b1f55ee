"""Checks a checkpoint against its own checksums, as TensorFlow does and OpenVINO does not.

The index is a table in LevelDB's format. For each tensor it says where in which shard the bytes lie, and their CRC32C.
"""

import io
import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import google_crc32c
from google.protobuf.message import DecodeError

from ...errors import Error
from ..files import truncated
from ..protobuf import Schema
from .schema import DATA_TYPES

_Entry = Schema(
    {
        "Entry": "1 dtype int32, 2 shape Shape, 3 shard int32, 4 offset int64, 5 size int64, 6 checksum fixed32",
        "Shape": "2 dim [Dim]",
        "Dim": "1 size int64",
    },
    {},
)["Entry"]
_FOOTER = 48
_ENDING = (0xDB4775248B80FB57).to_bytes(8, "little")
_CHUNK = 1 << 20


def check_checksums(index: Path, shards: Sequence[Path]) -> None:
    try:
        entries = {key: _Entry.FromString(value) for key, value in _table(index.read_bytes()) if key}  # "": a header
    except (ValueError, OverflowError, struct.error, DecodeError):
        raise truncated(index.name) from None
    for number, shard in enumerate(shards):
        with shard.open("rb") as file:
            for key, entry in entries.items():
                if entry.shard == number and not _is_intact(entry, file):
                    raise Error(
                        f"its variables are truncated or damaged: {key.decode(errors='replace')!r} in {shard.name} "
                        "does not match its checksum. Copy or export the model again."
                    )


def _is_intact(entry: Any, shard: BinaryIO) -> bool:
    if not entry.size or entry.dtype == DATA_TYPES["DT_VARIANT"]:  # stored in slices, or an iterator's state
        return True
    try:
        shard.seek(entry.offset)
        return bool(_masked_checksum(_content(entry, shard)) == entry.checksum)
    except (ValueError, OSError, struct.error):
        return False


def _content(entry: Any, shard: BinaryIO) -> Iterator[bytes]:
    if entry.dtype == DATA_TYPES["DT_STRING"]:  # their lengths come first, and count as 32 bits each
        for _ in range(math.prod(dim.size for dim in entry.shape.dim)):
            yield struct.pack("<I", _varint(shard))
    while (left := entry.offset + entry.size - shard.tell()) > 0:
        yield _read(shard, min(left, _CHUNK))


def _masked_checksum(chunks: Iterable[bytes]) -> int:
    value = 0
    for chunk in chunks:
        value = google_crc32c.extend(value, chunk)
    return ((value >> 15 | value << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _table(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    if not data.endswith(_ENDING):
        raise ValueError
    footer = io.BytesIO(data[-_FOOTER:])
    _varint(footer), _varint(footer)  # the place of a block that TensorFlow leaves empty
    for _, place in _block(data, footer):
        yield from _block(data, io.BytesIO(place))


def _block(data: bytes, place: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """Its keys, each of which begins with a part of the one before, and their values."""
    start = _varint(place)
    end = start + _varint(place)
    restarts, is_compressed, checksum = struct.unpack_from("<IBI", data, end - 4)
    if is_compressed or _masked_checksum([data[start : end + 1]]) != checksum:
        raise ValueError
    size = end - start - 4 * (restarts + 1)
    block, key = io.BytesIO(data[start : start + size]), b""
    while block.tell() < size:
        shared, own, length = _varint(block), _varint(block), _varint(block)
        key = key[:shared] + _read(block, own)
        yield key, _read(block, length)


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        (byte,) = _read(file, 1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError


def _read(file: BinaryIO, size: int) -> bytes:
    if len(data := file.read(size)) != size:
        raise ValueError
    return data
