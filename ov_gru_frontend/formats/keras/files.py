"""Reads the files in which Keras saves a model: .h5, .keras, the latter unpacked, and JSON with weights beside it.

Keras is handed a copy, whose configuration has been prepared and whose ending fits its content.
"""

import json
import logging
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import Error
from ..extras import require
from ..files import check_size, read_head, truncated
from ..source import Format, Request, Source
from . import hdf5, loading, pairing, walking
from .config import prepare
from .writer import Writer, version_by_dialect

_NUMBER = re.compile(r"(_\d+)+$")

_log = logging.getLogger(__name__)


def _open(load: Callable[[Path, Request], Any], path: Path, request: Request) -> Source | None:
    request.refuse_signature()
    model = load(path, request)
    from .tracing import open_keras  # it imports TensorFlow, which `load` has asked for

    return open_keras(model, request)


def _load_hdf5(path: Path, request: Request) -> Any:
    with hdf5.opened(path) as file:
        if "model_config" in file.attrs:
            config = walking.parse(hdf5.text(file.attrs["model_config"]))
            writer = Writer(hdf5.text(file.attrs.get("keras_version", "1")), hdf5.backend_of(file))
        elif hdf5.holds_weights(file):
            writer = None
        else:
            raise Error("the file is HDF5, but holds neither a model nor weights of Keras 1, 2 or 3. Give the model.")
    if writer is None:
        return _load_weights(path, request)
    prepare(config, writer)
    if writer.is_keras_1:
        with loading.blaming(path):
            return loading.load_pair(config, path, writer, request.allow_code)
    copy = request.scratch / "model.h5"
    with hdf5.opened(path) as original, require("h5py", hdf5.PURPOSE).File(copy, "w") as prepared:
        prepared.attrs.update(keras_version=writer.version, model_config=json.dumps(config))
        original.copy("model_weights", prepared)
    return loading.load_whole(copy, config, writer, request.allow_code)


def _load_archive(path: Path, request: Request) -> Any:
    """Keras gets only the members that it writes. It would unpickle weights in NumPy's format."""
    copy = request.scratch / "model.keras"
    try:
        with zipfile.ZipFile(path) as original, zipfile.ZipFile(copy, "w", strict_timestamps=False) as prepared:
            check_size(sum(member.file_size for member in original.infolist()), hdf5.FILE_LIMIT, "its content")
            if "config.json" not in (names := set(original.namelist())):
                raise Error("the file is a zip archive, but not a Keras model. Unpack it first.")
            if "model.weights.npz" in names:
                raise Error("its weights are a Python pickle, which is never opened. Save it with `model.save`.")
            writer = Writer(_version_in(original.read("metadata.json")))
            config = walking.parse(original.read("config.json"))
            prepare(config, writer)
            prepared.writestr("config.json", json.dumps(config))
            if hdf5.ARCHIVED_WEIGHTS in names:  # else Keras says what is missing
                prepared.write(weights := hdf5.gather(path, request.scratch), hdf5.ARCHIVED_WEIGHTS)
                weights.unlink()
            for name in ("metadata.json", *(name for name in names if name.startswith("assets/"))):
                with original.open(name) as source, prepared.open(name, "w", force_zip64=True) as destination:
                    shutil.copyfileobj(source, destination)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError):
        raise truncated() from None
    return loading.load_whole(copy, config, writer, request.allow_code)


def _load_json(path: Path, request: Request) -> Any:
    if path.name.endswith(pairing.SHARD_LIST):
        return _load_weights(path, request)
    config = _read_architecture(path, "the file")
    if _is_unpacked(path):
        return _load_pair(config, path, path.with_name(hdf5.ARCHIVED_WEIGHTS), request)
    weights = pairing.weights_for(path)
    if not pairing.is_named_after(weights, path):
        _check_same_layers(config, weights)
    return _load_pair(config, path, weights, request)


# A binary graph may begin with a line feed and a brace too, but not with a key.
_JSON_OBJECT = rb'(\xef\xbb\xbf)?\s*"?\{(\s|\\[nrt])*\\?"[^"\0-\x1f]*"\s*:|\xff\xfe("\0)?\{\0'
KERAS_JSON = Format(_JSON_OBJECT, partial(_open, _load_json))
KERAS_HDF5 = Format(hdf5.SIGNATURE, partial(_open, _load_hdf5))
KERAS_ARCHIVE = Format(rb"PK\x03\x04", partial(_open, _load_archive))


def _load_weights(path: Path, request: Request) -> Any:
    architecture = pairing.architecture_for(path)
    return _load_pair(_read_architecture(architecture, repr(architecture.name)), architecture, path, request)


def _check_same_layers(config: walking.Entry, weights: Path) -> None:
    """A file beside the JSON may be another model's, whose weights merely have the same shapes."""
    head, what = read_head(weights, repr(weights.name)), repr(weights.name)
    try:
        if head.startswith(b"PK"):
            with zipfile.ZipFile(weights) as archive:
                check_size(archive.getinfo("config.json").file_size, walking.CONFIG_LIMIT, what)
                own = archive.read("config.json")
        elif head.startswith(hdf5.SIGNATURE):
            with hdf5.opened(weights, what) as file:
                if (own := file.attrs.get("model_config")) is None:
                    _check_same_names(config, hdf5.layer_names(file), what)
        else:
            return
        if own is None or walking.meanings(walking.parse(own)) == walking.meanings(config):
            return
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError):
        raise truncated(what) from None
    raise Error(
        f"the only weights beside it are in {what}, a whole model whose layers differ. "
        "Give that file in place of the JSON or, if its weights are meant, name it after the JSON."
    )


def _check_same_names(config: walking.Entry, names: list[str], what: str) -> None:
    """Keras numbers the layers anew each time that a model is built."""
    settings = (entry.get("config") for entry in walking.entries(config))
    own = {_NUMBER.sub("", str(each.get("name"))) for each in settings if isinstance(each, dict)}
    if foreign := [name for name in names if _NUMBER.sub("", name) not in own | {"sequential"}]:  # nameless until 2.2.3
        raise Error(
            f"the only weights beside it are in {what}, for a layer {foreign[0]!r} that it lacks. "
            "Put its own weights there or, if these are meant, name them after the JSON."
        )


def _read_architecture(path: Path, what: str) -> walking.Entry:
    check_size(path.stat().st_size, walking.CONFIG_LIMIT, what)
    try:
        config = walking.parse(path.read_bytes())
        if isinstance(config, str):  # from json.dump(model.to_json(), file)
            config = walking.parse(config)
    except ValueError as error:
        raise Error(f"{what} is truncated or damaged ({error}). Copy or export the model again.") from None
    if isinstance(config, dict) and "modelTopology" in config:
        raise Error(f"{what} is a TensorFlow.js model. Give the Keras or TensorFlow model that it was made from.")
    if not isinstance(config, dict) or "class_name" not in config:
        raise Error(f"{what} is JSON, but not a Keras architecture. Give the one that `model.to_json` returns.")
    return config


def _is_unpacked(architecture: Path) -> bool:
    return architecture.name == "config.json" and pairing.is_model_folder(architecture.parent)


def _load_pair(config: walking.Entry, architecture: Path, weights: Path, request: Request) -> Any:
    _log.info("taking the layers from %r and the weights from %r", architecture.name, weights.name)
    copy = hdf5.gather(weights, request.scratch)
    with hdf5.opened(copy, repr(weights.name)) as file:
        group, backend = hdf5.lists_by_layer(file), hdf5.backend_of(file)
        recorded = hdf5.text(group.attrs.get("keras_version", "")) if group is not None else ""
    if is_unpacked := _is_unpacked(architecture):
        metadata = architecture.with_name("metadata.json")
        read_head(metadata, repr(metadata.name))
        version = _version_in(metadata.read_bytes())
    else:
        version = str(config.pop("keras_version", "")) or version_by_dialect(config, recorded)
    writer = Writer(version, backend)
    prepare(config, writer)
    with loading.blaming(weights):
        if not is_unpacked or copy.name != hdf5.ARCHIVED_WEIGHTS:
            return loading.load_pair(config, copy, writer, request.allow_code)
        model = loading.load_whole(_pack(config, architecture.parent, copy), config, writer, request.allow_code)
        loading.check_all_taken(model, copy)
        return model


def _pack(config: walking.Entry, folder: Path, weights: Path) -> Path:
    """Only from an archive do both generations read the assets, such as a vocabulary."""
    assets = [file for file in (folder / "assets").rglob("*") if file.is_file()]
    check_size(sum(file.stat().st_size for file in assets), hdf5.FILE_LIMIT, "the folder of its assets")
    with zipfile.ZipFile(packed := weights.with_name("model.keras"), "w", strict_timestamps=False) as archive:
        archive.writestr("config.json", json.dumps(config))
        archive.write(weights, hdf5.ARCHIVED_WEIGHTS)
        for file in (folder / "metadata.json", *assets):
            archive.write(file, file.relative_to(folder))
    return packed


def _version_in(metadata: bytes) -> str:
    try:
        return str(walking.parse(metadata)["keras_version"])
    except (ValueError, KeyError, TypeError):
        raise truncated("its metadata.json") from None
