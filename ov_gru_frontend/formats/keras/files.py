"""Loads .h5 and .keras files, each with the generation of Keras that wrote it.

The generations differ in meaning: `hard_sigmoid` has the slope 1/5 in Keras 2 and 1/6 in Keras 3. Keras is handed a
copy of the file, whose configuration has been prepared and whose ending fits its content.
"""

import json
import logging
import re
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import Error
from ..extras import require, summary
from ..files import GIB, check_size, truncated
from ..source import Format, Request, Source
from . import config as keras_config

_FILE_LIMIT = 8 * GIB  # the 2 GiB of weights that a graph can hold, and an optimiser's state
_PURPOSE = "reading a Keras file"
_BEFORE_MASKS_WERE_DROPPED = re.compile(r"3\.(\d|1[0-5])\.")
_log = logging.getLogger(__name__)


def _open(load: Callable[[Path, Path, bool], Any], path: Path, request: Request) -> Source | None:
    request.refuse_signature()
    model = load(path, request.scratch, request.allow_code)
    from .tracing import open_keras  # it imports TensorFlow, which `load` has asked for

    return open_keras(model, request)


def _load_hdf5(path: Path, scratch: Path, allow_code: bool) -> Any:
    check_size(path.stat().st_size, _FILE_LIMIT, "the file")
    h5py, copy = require("h5py", _PURPOSE), scratch / "model.h5"
    try:
        with h5py.File(path, "r", locking=False) as original, h5py.File(copy, "w") as prepared:
            if "model_config" not in original.attrs:
                raise Error(
                    "the file holds weights but no model. Build the model in Python and call `load_weights`, "
                    "then `model.save` it or give it to `convert_model`."
                )
            version = _text(original.attrs.get("keras_version", "1"))
            config, backend = _text(original.attrs["model_config"]), _text(original.attrs.get("backend", ""))
            prepared.attrs.update(keras_version=version, model_config=_prepared(config, version, backend, allow_code))
            original.copy("model_weights", prepared)
    except (OSError, KeyError, RuntimeError, ValueError):
        raise truncated() from None
    return _load(copy, version, allow_code)


def _load_archive(path: Path, scratch: Path, allow_code: bool) -> Any:
    copy = scratch / "model.keras"
    try:
        with zipfile.ZipFile(path) as original, zipfile.ZipFile(copy, "w") as prepared:
            check_size(sum(member.file_size for member in original.infolist()), _FILE_LIMIT, "its content")
            if "config.json" not in original.namelist():
                raise Error("the file is a zip archive, but not a Keras model. Unpack it first.")
            version = str(json.loads(original.read("metadata.json"))["keras_version"])
            prepared.writestr("config.json", _prepared(original.read("config.json").decode(), version, "", allow_code))
            for name in set(original.namelist()) - {"config.json"}:
                with original.open(name) as source, prepared.open(name, "w", force_zip64=True) as destination:
                    shutil.copyfileobj(source, destination)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError):
        raise truncated() from None
    return _load(copy, version, allow_code)


def _load_json(path: Path, scratch: Path, allow_code: bool) -> Any:
    raise Error("the file is JSON, which holds no weights. Give the whole model, as `model.save` writes it.")


KERAS_JSON = Format(rb"\s*\{", partial(_open, _load_json))
KERAS_HDF5 = Format(rb"\x89HDF\r\n\x1a\n", partial(_open, _load_hdf5))
KERAS_ARCHIVE = Format(rb"PK\x03\x04", partial(_open, _load_archive))


def _text(attribute: bytes | str) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)


def _prepared(config: str, version: str, backend: str, allow_code: bool) -> str:
    if version.startswith(("0", "1")):
        raise Error("Keras 1 wrote it, and no current Keras reads its layers. Save it again with Keras 2.2.")
    model = json.loads(config)
    if not isinstance(model, dict):
        raise truncated()
    keras_config.prepare(model, backend=backend, allow_code=allow_code)
    return json.dumps(model)


def _load(path: Path, version: str, allow_code: bool) -> Any:
    require("tensorflow", _PURPOSE)
    keras = require("tf_keras" if version.startswith("2") else "keras", _PURPOSE)
    _log.info("building the Keras %s model", version)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # advice to the model's author
            model = keras.models.load_model(str(path), _operations(keras), compile=False, safe_mode=not allow_code)
    except Exception as error:  # Keras passes on whatever a layer raises
        raise Error(
            f"Keras cannot load it ({summary(error).partition('. Please ensure')[0]}). If it has custom layers, "
            "load it in Python with `custom_objects` and give the model to `convert_model`."
        ) from None
    if _BEFORE_MASKS_WERE_DROPPED.match(version):
        _hand_masks_on(keras, model)
    return model


def _hand_masks_on(keras: Any, model: Any) -> None:
    """In Keras 3.16 these layers drop their mask, so the layers after them would read the padding."""
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional | keras.layers.TimeDistributed):
            layer.supports_masking = True


def _operations(keras: Any) -> dict[str, type]:
    """Keras 3 writes the operations that compute masks into .h5 files, but does not look for them there."""
    operations = [keras.Operation] if hasattr(keras, "Operation") else []
    for kind in operations:  # it grows, by each class's children
        operations += [child for child in kind.__subclasses__() if child is not keras.layers.Layer]
    return {kind.__name__: kind for kind in operations if not hasattr(keras.layers, kind.__name__)}
