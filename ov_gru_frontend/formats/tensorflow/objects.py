"""Opens TensorFlow's graphs, functions and modules in memory."""

from functools import partial
from typing import Any

import tensorflow as tf

from ...errors import Error
from ..source import Request, Source
from .functions import stage_callable
from .graph_source import GraphSource
from .signatures import choose_signature
from .staging import stage_graph_def


def open_object(model: Any, request: Request) -> Source | None:
    """None for what is none of these."""
    selection, scratch = request.selection, request.scratch
    if isinstance(model, tf.Graph | tf.compat.v1.GraphDef):
        graph_def = model.as_graph_def() if isinstance(model, tf.Graph) else model
        return GraphSource.of(stage_graph_def(graph_def, scratch), selection)
    function = _function_of(model, request.signature)
    if function is None:
        return None
    stage = partial(stage_callable, function, scratch=scratch, example=request.example_input)
    return GraphSource.traced(stage, selection)


def _function_of(model: Any, signature: str | None) -> Any:
    if signatures := dict(getattr(model, "signatures", {})):  # from tf.saved_model.load
        return signatures[str(choose_signature(list(signatures), signature))]
    if isinstance(model, tf.Module):
        if not callable(model):
            raise Error("the module cannot be called. Give one of its tf.functions.")
        return model.__call__ if hasattr(model.__call__, "get_concrete_function") else tf.function(model)
    is_function = hasattr(model, "get_concrete_function") or isinstance(model, tf.types.experimental.ConcreteFunction)
    return model if is_function else None
