"""Spares tf_keras the tracing of functions that it then throws away, which is most of its time."""

import sys
from contextlib import contextmanager
from unittest import mock

import pytest

# Each call of a GRU or an LSTM registers a twin for cuDNN, and the twin's gradients.
REGISTER_TWIN = "tf_keras.src.layers.rnn.gru_lstm_utils.function_register"
WRAP_LAYER = "tf_keras.src.saving.legacy.saved_model.save_impl.wrap_layer_functions"
LAYER_FUNCTIONS = (
    "__call__",
    "activity_regularizer_fn",
    "call_and_return_all_conditional_losses",
    "call_and_return_conditional_losses",
)


@pytest.fixture(autouse=True, scope="session")
def _no_twins_in_scratch_graphs():
    """Keras calls a layer in such a graph only to learn its output's shape."""
    if "tf_keras" not in sys.modules:
        yield
        return
    import tensorflow as tf
    from tf_keras.src.layers.rnn.gru_lstm_utils import function_register

    def register(*arguments, **options):
        if not getattr(tf.compat.v1.get_default_graph(), "name", "").endswith("_scratch_graph"):
            function_register(*arguments, **options)

    with mock.patch(REGISTER_TWIN, register):
        yield


@contextmanager
def only_the_signature():
    """For TensorFlow Lite's converter, which saves a model and reads back nothing else."""
    with mock.patch(REGISTER_TWIN), mock.patch(WRAP_LAYER, lambda *_: dict.fromkeys(LAYER_FUNCTIONS)):
        yield
