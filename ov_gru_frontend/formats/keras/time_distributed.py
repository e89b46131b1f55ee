"""Traces Keras 3's `TimeDistributed` rightly where the number of steps is open.

Left to itself, it then runs as many steps as the batch has rows. It is right for a known number of steps, so it is
given each step as a row of one step.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import tensorflow as tf

from .overriding import wrapping_call


@contextmanager
def steps_as_rows(keras: Any, model: Any) -> Iterator[None]:
    faulty = keras.layers.TimeDistributed.call if keras.__name__ == "keras" else None
    with ExitStack() as changes:
        for layer in model._flatten_layers():
            if type(layer).call is faulty and "call" not in vars(layer):
                changes.enter_context(wrapping_call(layer, _call))
        yield


def _call(call: Callable[..., Any], inputs: Any, training: Any = None, mask: Any = None) -> Any:
    own_call = partial(call, training=training)
    if not tf.is_tensor(inputs) or inputs.shape[1] is not None:
        return own_call(inputs, mask=mask)
    rows = own_call(_as_rows(inputs), mask=None if mask is None else _as_rows(mask))
    return tf.reshape(rows, [*_sizes(inputs)[:2], *_sizes(rows)[2:]])


def _as_rows(sequences: Any) -> Any:
    batch, steps, *others = _sizes(sequences)
    return tf.reshape(sequences, [batch * steps, 1, *others])


def _sizes(tensor: Any) -> list[Any]:
    return [tf.shape(tensor)[axis] if size is None else size for axis, size in enumerate(tensor.shape)]
