"""The formats, and how a model finds its own. A file's content decides, never its name."""

import os
import sys
from pathlib import Path
from typing import Any, NoReturn

import openvino as ov

from ..errors import Error
from .files import check_size, read_head
from .ir import IR, ModelSource
from .keras.files import KERAS_ARCHIVE, KERAS_HDF5, KERAS_JSON
from .locating import locate
from .onnx.source import ONNX
from .source import Format, Request, Source
from .tensorflow.graph_files import BINARY_GRAPH, TEXT_GRAPH
from .tensorflow.parsing import PROTOBUF_LIMIT
from .tflite.source import TFLITE

READABLE = "a .pb, .pbtxt, .meta, .h5, .keras, .json, .tflite or .onnx file, a SavedModel, or IR"


def _refused(head: bytes, what: str) -> Format:
    def refuse(path: Path, request: Request) -> NoReturn:
        raise Error(f"the file is {what}.")

    return Format(head, refuse)


FORMATS = (  # the first that opens a file has it
    TFLITE,
    KERAS_HDF5,
    KERAS_ARCHIVE,
    KERAS_JSON,
    IR,
    ONNX,
    TEXT_GRAPH,
    BINARY_GRAPH,
    _refused(rb"\x1f\x8b|BZh|\xfd7zXZ|.{257}ustar", "an archive. Unpack it first"),
    _refused(rb"(?i)\s*<(!doctype html|html)", "a web page. Download the raw file instead"),
    _refused(rb"\x80[\x02-\x05]", "a Python pickle, which is never opened. Save the model with `model.save`"),
)


def open_model(model: Any, request: Request) -> Source:
    if not isinstance(model, str | os.PathLike):
        return _open_object(model, request)
    try:
        return _open_file(locate(Path(model).expanduser()), request)
    except OSError as error:
        raise Error(f"cannot use {error.filename or 'it'} ({error.strerror}). Check permissions and space.") from None


def _open_file(path: Path, request: Request) -> Source:
    head = read_head(path)
    for candidate in FORMATS:
        if candidate.recognises(head) and (source := candidate.open(path, request)):
            return source
    check_size(path.stat().st_size, PROTOBUF_LIMIT, "the file")
    raise Error(f"the file is damaged, or is not a model. Give {READABLE}.")


def _open_object(model: Any, request: Request) -> Source:
    if isinstance(model, ov.Model):
        return ModelSource(request.selection, model)
    if "tensorflow" in sys.modules:  # else this is none of its objects, nor of Keras's
        from .keras.tracing import open_keras
        from .tensorflow.objects import open_object

        if source := open_keras(model, request) or open_object(model, request):
            return source
    raise Error("that is not a model. Give a path, a Keras model, a tf.function, a GraphDef or an ov.Model.")
