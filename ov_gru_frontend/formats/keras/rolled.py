"""Traces recurrent layers with `unroll=True` as loops, which convert quickly, take any length and show their states."""

import inspect
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import tensorflow as tf

from ..source import Request
from .overriding import overriding, wrapping_call

_KINDS = {"GRUCell": "GRU", "LSTMCell": "LSTM", "SimpleRNNCell": "RNN"}
_loading = threading.Lock()


@contextmanager
def as_loops(keras: Any, model: Any, request: Request) -> Iterator[None]:
    """Unless the model is to stream, those stay unrolled that might lose by it."""
    every_layer = request.streaming
    layers = [layer for layer in model._flatten_layers() if isinstance(layer, keras.layers.RNN) and layer.unroll]
    with ExitStack() as changes:
        for layer in layers:
            cells = getattr(layer.cell, "cells", [layer.cell])
            if every_layer or all(map(_is_built_in, (layer, layer.cell, *cells))):  # other code may count its calls
                is_wanted = every_layer or all(_gains(cell, request) for cell in cells)
                zeroes = layer.go_backwards and layer.return_sequences and layer.zero_output_for_mask
                call = partial(_call, layer, is_wanted, 0 if every_layer else 1, zeroes and _forgets_to_reverse(keras))
                changes.enter_context(wrapping_call(layer, call))
        yield


@contextmanager
def built_as_loops(keras: Any) -> Iterator[None]:
    """For loading a file. Keras 2 traces each layer to find its shapes, and would unroll it for that."""
    if keras.__name__ != "tf_keras":
        yield
        return
    backend, loader = inspect.getmodule(keras.backend.rnn), threading.current_thread()
    with _loading:
        own = vars(backend)["rnn"]

        def rnn(*arguments: Any, unroll: bool = False, **keywords: Any) -> Any:
            return own(*arguments, unroll=unroll and threading.current_thread() is not loader, **keywords)

        with overriding(backend, rnn=rnn):
            yield


def _is_built_in(thing: Any) -> bool:
    """A class or a function of Keras's own."""
    return str(getattr(thing, "__module__", "")).startswith(("keras.", "tf_keras."))


def _gains(cell: Any, request: Request) -> bool:
    functions = [getattr(cell, name) for name in ("activation", "recurrent_activation") if hasattr(cell, name)]
    kind = _KINDS.get(type(cell).__name__)
    return kind is not None and request.fusion_gains(kind, {getattr(each, "__name__", "") for each in functions})


def _call(
    layer: Any,
    is_wanted: bool,
    most_unrolled: int,
    zeroes_unreversed: bool,
    call: Any,
    *arguments: Any,
    **keywords: Any,
) -> Any:
    steps = tf.nest.flatten(arguments or [*keywords.values()])[0].shape[0 if getattr(layer, "time_major", 0) else 1]
    if steps is not None and (not is_wanted or steps <= most_unrolled):
        return call(*arguments, **keywords)
    mask = tf.nest.flatten(keywords.get("mask", arguments[2:3] or None))[0]
    with overriding(layer, unroll=False, use_cudnn=False):
        if mask is None or not zeroes_unreversed:
            return call(*arguments, **keywords)
        with overriding(layer, zero_output_for_mask=False):
            results = call(*arguments, **keywords)
    if not layer.return_state:
        return _zeroed(results, mask)
    return type(results)([_zeroed(results[0], mask), *results[1:]])


def _zeroed(sequences: Any, mask: Any) -> Any:
    mask = tf.cast(mask, tf.bool)
    while mask.shape.rank < sequences.shape.rank:
        mask = tf.expand_dims(mask, -1)
    return tf.where(mask, sequences, tf.zeros([], sequences.dtype))


@cache
def _forgets_to_reverse(keras: Any) -> bool:
    """Going backwards, unrolled code zeroes the outputs by the mask in its first order, where a loop reverses it.

    A model was trained with that, so its loop must do the same. Keras is asked, as a release may mend it.
    """

    class Echo(keras.layers.Layer):  # type: ignore[misc]
        state_size = 1

        def call(self, inputs: Any, states: Any) -> tuple[Any, Any]:
            return inputs, states

    settings = {"go_backwards": True, "return_sequences": True, "zero_output_for_mask": True, "unroll": True}
    layer = keras.layers.RNN(Echo(name="echo"), name="probe", **settings)  # named, to use up none of Keras's numbers
    return not layer(tf.ones([1, 2, 1]), mask=tf.constant([[True, False]])).numpy().any()
