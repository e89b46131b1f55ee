"""The HDF5 files in which Keras stores weights: as lists by layer, or since Keras 2.13 as a tree of its objects."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...errors import Error
from ..extras import require
from ..files import GIB, check_size, read_head, truncated
from . import walking

PURPOSE = "reading a Keras file"
FILE_LIMIT = 8 * GIB  # the 2 GiB of weights that a graph can hold, and an optimiser's state
SIGNATURE = b"\x89HDF\r\n\x1a\n"
ARCHIVED_WEIGHTS = "model.weights.h5"
_BARE_NAME = re.compile(r".*_(W(_[a-z])?|gamma)|param_\d+")
_FOR_TRAINING = re.compile(r"[^/]*(optimizer|metric|loss)")


@contextmanager
def opened(path: Path, what: str = "the file") -> Iterator[Any]:
    check_size(path.stat().st_size, FILE_LIMIT, what)
    try:
        with require("h5py", PURPOSE).File(path, "r", locking=False) as file:
            if link := _link_to_outside(file):
                raise Error(
                    f"{what} takes {link!r} from another file, and such links are not followed. "
                    "Save the model again, in one file."
                )
            yield file
    except (OSError, KeyError, RuntimeError, ValueError):
        raise truncated(what) from None


def _link_to_outside(file: Any) -> str | None:
    """The first name that stands for another file's object, raw bytes or slices."""
    h5py = require("h5py", PURPOSE)

    def leaves(name: bytes, kind: int) -> bool:
        if kind != h5py.h5l.TYPE_HARD:
            return bool(kind != h5py.h5l.TYPE_SOFT)  # a soft one is a path in this file
        if not isinstance(item := h5py.h5o.open(file.id, name), h5py.h5d.DatasetID):
            return False
        storage = item.get_create_plist()
        return bool(storage.get_external_count() or storage.get_layout() == h5py.h5d.VIRTUAL)

    links: list[tuple[bytes, int]] = []
    file.id.links.visit(lambda name, link: links.append((name, link.type)), info=True)
    return next((name.decode(errors="replace") for name, kind in links if leaves(name, kind)), None)


def text(attribute: bytes | str) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)


def lists_by_layer(file: Any) -> Any | None:
    """The group that holds the weights, if the file has that layout."""
    group = file.get("model_weights", file)
    return group if "layer_names" in group.attrs or "layer_names0" in group.attrs else None


def layer_names(file: Any) -> list[str]:
    """Those that it records, of the outermost layers."""
    if (group := lists_by_layer(file)) is not None:
        names = map(text, group.attrs.get("layer_names", ()))
        return [name for name in names if len(group[name].attrs.get("weight_names", ()))]
    holders = (layer.get("vars") for layer in file.get("layers", {}).values())
    return [text(holder.attrs["name"]) for holder in holders if holder is not None and "name" in holder.attrs]


def holds_weights(file: Any) -> bool:
    """Else it is some other data."""
    return lists_by_layer(file) is not None or "vars" in file or "layers" in file


def backend_of(file: Any) -> str:
    """Keras 1 did not record it, but TensorFlow adds ":0" to the names that Keras gives its variables."""
    if (group := lists_by_layer(file)) is None:
        return "tensorflow"
    if recorded := group.attrs.get("backend") or file.attrs.get("backend"):
        return text(recorded)
    names = (text(name) for layer in group.values() for name in layer.attrs.get("weight_names", ()))
    return "theano" if any(map(_BARE_NAME.fullmatch, names)) else "tensorflow"


def count_arrays(file: Any) -> int:
    """Of a tree, less those that only training needs."""
    return sum(not _FOR_TRAINING.match(name) for name in _arrays(file))


def gather(weights: Path, scratch: Path) -> Path:
    """A copy as one HDF5 file, with the ending by which Keras tells the layout."""
    what, copy = repr(weights.name), scratch / "weights.h5"
    head = read_head(weights, what)
    check_size(weights.stat().st_size, FILE_LIMIT, what)
    if head.startswith(b"PK"):
        _extract(weights, copy)
    elif head.lstrip().startswith(b"{"):
        _join_shards(weights, copy)
    else:
        shutil.copyfile(weights, copy)
    with opened(copy, what) as file:
        is_tree = lists_by_layer(file) is None
    return copy.rename(scratch / ARCHIVED_WEIGHTS) if is_tree else copy


def _extract(archive: Path, copy: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as members:
            check_size(members.getinfo(ARCHIVED_WEIGHTS).file_size, FILE_LIMIT, f"the content of {archive.name!r}")
            Path(members.extract(ARCHIVED_WEIGHTS, copy.parent)).rename(copy)
    except (zipfile.BadZipFile, zlib.error, KeyError):
        raise truncated(repr(archive.name)) from None


def _join_shards(index: Path, copy: Path) -> None:
    try:
        listed = walking.parse(index.read_bytes())["weight_map"].values()
        names = {name for names in listed for name in (names if isinstance(names, list) else [names])}
        if foreign := [name for name in names if "/" in name]:
            raise Error(f"{index.name!r} lists {min(foreign)!r}, which is not beside it. Save the weights again.")
        shards = set(map(index.with_name, names))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise truncated(repr(index.name)) from None
    for shard in shards:
        read_head(shard, f"the shard {shard.name!r}")
    check_size(sum(shard.stat().st_size for shard in shards), FILE_LIMIT, "its weights")
    with require("h5py", PURPOSE).File(copy, "w") as whole:
        for shard in shards:
            with opened(shard, f"the shard {shard.name!r}") as file:
                for name in _arrays(file):
                    file.copy(name, whole, name)


def _arrays(file: Any) -> list[str]:
    names: list[str] = []
    file.visititems(lambda name, item: names.append(name) if hasattr(item, "shape") else None)
    return names
