"""Opens the models that exist only in memory."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from ..errors import Error
from .keras.tracing import keras_of, open_keras
from .selection import Selection
from .source import GraphSource
from .tensorflow.functions import open_function, stage_graph_def
from .tensorflow.graph_files import choose_signature


def open_object(model: Any, selection: Selection, scratch: Path, signature: str | None) -> GraphSource | None:
    """None for what is no model."""
    if keras_of(model):
        return open_keras(model, selection, scratch)
    if isinstance(model, tf.Graph):
        return stage_graph_def(model.as_graph_def(), scratch)
    if isinstance(model, tf.compat.v1.GraphDef):
        return stage_graph_def(model, scratch)
    if signatures := dict(getattr(model, "signatures", {})):  # from tf.saved_model.load
        return open_function(signatures[str(choose_signature(list(signatures), signature))], selection, scratch)
    if isinstance(model, tf.Module):
        if not callable(model):
            raise Error("the module cannot be called. Give one of its tf.functions.")
        model = model.__call__ if hasattr(model.__call__, "get_concrete_function") else tf.function(model)
    if hasattr(model, "get_concrete_function") or isinstance(model, tf.types.experimental.ConcreteFunction):
        return open_function(model, selection, scratch)
    return None
