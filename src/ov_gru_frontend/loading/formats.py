"""Opens a model of any format."""

import os
from pathlib import Path
from typing import Any

import openvino as ov

from ..errors import Error
from . import graph_files
from .detect import Format, detect, locate, truncated
from .ir import read_ir
from .protobuf import Malformed
from .selection import Selection
from .source import Source


def open_model(model: Any, selection: Selection, scratch: Path, *, signature: str | None, allow_code: bool) -> Source:
    """The source may refer to files in `scratch`."""
    if isinstance(model, ov.Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise Error("not a path")
    try:
        path = locate(Path(model).expanduser())
        found = detect(path)
        if signature is not None and found not in (Format.SAVED_MODEL, Format.META_GRAPH):
            raise Error("only a SavedModel has signatures. Leave out --signature.")
        match found:
            case Format.GRAPH | Format.TEXT_GRAPH:
                return graph_files.open_graph(path, scratch, text=found is Format.TEXT_GRAPH)
            case Format.META_GRAPH:
                return graph_files.open_checkpoint(path, scratch, signature)
            case Format.SAVED_MODEL:
                return graph_files.open_saved_model(path, scratch, signature)
            case Format.IR:
                return read_ir(path)
            case Format.KERAS_HDF5 | Format.KERAS_ZIP:
                raise Error("Keras files cannot be read yet")
    except Malformed:
        raise truncated() from None
    except OSError as error:
        raise Error(
            f"cannot read {error.filename or 'it'}: {error.strerror}. Check the path and its permissions."
        ) from None
