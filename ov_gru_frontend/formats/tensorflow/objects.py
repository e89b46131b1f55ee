"""Opens TensorFlow's graphs, functions and modules in memory."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from ...errors import Error
from ..selection import Selection
from ..source import Request, Source
from .functions import stage_callable
from .graph_source import GraphSource
from .signatures import choose_signature
from .staging import StagedGraph, stage_graph_def


def open_object(model: Any, request: Request) -> Source | None:
    """None for what is none of these."""
    staged = _stage(model, request.selection, request.scratch, request.signature)
    return GraphSource.of(staged, request.selection) if staged else None


def _stage(model: Any, selection: Selection, scratch: Path, signature: str | None) -> StagedGraph | None:
    if isinstance(model, tf.Graph):
        return stage_graph_def(model.as_graph_def(), scratch)
    if isinstance(model, tf.compat.v1.GraphDef):
        return stage_graph_def(model, scratch)
    if signatures := dict(getattr(model, "signatures", {})):  # from tf.saved_model.load
        return stage_callable(signatures[str(choose_signature(list(signatures), signature))], selection, scratch)
    if isinstance(model, tf.Module):
        if not callable(model):
            raise Error("the module cannot be called. Give one of its tf.functions.")
        model = model.__call__ if hasattr(model.__call__, "get_concrete_function") else tf.function(model)
    if hasattr(model, "get_concrete_function") or isinstance(model, tf.types.experimental.ConcreteFunction):
        return stage_callable(model, selection, scratch)
    return None
