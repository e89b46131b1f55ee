"""Opens a model of any format."""

import os
import sys
from pathlib import Path
from typing import Any

import openvino as ov

from ..errors import Error
from .detect import Format, detect, locate, truncated
from .ir import read_ir
from .keras import files as keras_files
from .selection import Selection
from .source import Source
from .tensorflow import graph_files
from .tensorflow.protobuf import Malformed


def open_model(model: Any, selection: Selection, scratch: Path, *, signature: str | None, allow_code: bool) -> Source:
    """The source may refer to files in `scratch`."""
    if isinstance(model, ov.Model):
        return model
    if not isinstance(model, str | os.PathLike):
        return _open_object(model, selection, scratch, signature)
    try:
        path = locate(Path(model).expanduser())
        found = detect(path)
        if signature is not None and found not in (Format.SAVED_MODEL, Format.META_GRAPH):
            raise Error("only a SavedModel has signatures. Leave out --signature.")
        match found:
            case Format.GRAPH:
                return graph_files.open_graph(path, scratch)
            case Format.TEXT_GRAPH:
                return graph_files.open_text_graph(path, scratch)
            case Format.META_GRAPH:
                return graph_files.open_checkpoint(path, scratch, signature)
            case Format.SAVED_MODEL:
                return graph_files.open_saved_model(path, scratch, signature)
            case Format.IR:
                return read_ir(path)
            case Format.KERAS_HDF5:
                return _open_object(keras_files.load_hdf5(path, scratch, allow_code=allow_code), selection, scratch)
            case Format.KERAS_ZIP:
                return _open_object(keras_files.load_archive(path, scratch, allow_code=allow_code), selection, scratch)
    except Malformed:
        raise truncated() from None
    except OSError as error:
        raise Error(f"cannot use {error.filename or 'it'} ({error.strerror}). Check permissions and space.") from None


def _open_object(model: Any, selection: Selection, scratch: Path, signature: str | None = None) -> Source:
    if "tensorflow" in sys.modules:  # else this is none of its objects
        from .objects import open_object

        if source := open_object(model, selection, scratch, signature):
            return source
    raise Error("that is not a model. Give a path, a Keras model, a tf.function, a GraphDef or an ov.Model.")
