"""Spares tf_keras the tracing of functions that it then throws away, which is most of its time."""

from contextlib import contextmanager
from unittest import mock

# Each call of a GRU or an LSTM registers a twin for cuDNN, and the twin's gradients.
REGISTER_TWIN = "tf_keras.src.layers.rnn.gru_lstm_utils.function_register"
WRAP_LAYER = "tf_keras.src.saving.legacy.saved_model.save_impl.wrap_layer_functions"
LAYER_FUNCTIONS = (
    "__call__",
    "activity_regularizer_fn",
    "call_and_return_all_conditional_losses",
    "call_and_return_conditional_losses",
)


@contextmanager
def only_the_signature():
    """For TensorFlow Lite's converter, which saves a model and reads back nothing else."""
    with mock.patch(REGISTER_TWIN), mock.patch(WRAP_LAYER, lambda *_: dict.fromkeys(LAYER_FUNCTIONS)):
        yield
