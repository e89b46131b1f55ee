"""Keras models as a machine with a GPU saves them. Keras packs the buffer, and its own CPU path is the reference."""

from contextlib import contextmanager
from functools import partial
from unittest import mock

import keras
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
import tf_keras
from common.tf_layer_test_class import CommonTFLayerTest
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tf_keras.src.layers.rnn import gru_lstm_utils
from tf_keras.src.layers.rnn.cudnn_gru import CuDNNGRU
from tf_keras.src.layers.rnn.cudnn_lstm import CuDNNLSTM

import ov_gru_frontend

WIDTH, HIDDEN, WORDS = 4, 6, 20
PADDED_BEHIND = np.array([[3, 9, 4, 1, 7], [5, 2, 0, 0, 0], [8, 0, 0, 0, 0]], np.int32)
WITH_HOLES = np.array([[3, 0, 4, 1], [0, 0, 6, 2], [0, 0, 0, 0], [0, 5, 8, 0]], np.int32)


def both_ways(k, rnn, x):
    return [rnn(3)(k.Bidirectional(rnn(HIDDEN, return_sequences=True))(x))]


# Each takes a `layers` module, a recurrent layer's class and the input. The number counts its recurrent nodes.
FORMS = {
    "states": (lambda k, rnn, x: rnn(HIDDEN, return_sequences=True, return_state=True)(x), 1),
    "backwards": (lambda k, rnn, x: rnn(HIDDEN, return_sequences=True, return_state=True, go_backwards=True)(x), 1),
    "both_ways": (both_ways, 3),
}


def cases(*default):
    """Every form with both kinds of layer. Tracing is slow, so most wait for the night."""
    return [
        pytest.param(kind, form, marks=() if f"{kind}-{form}" in default else pytest.mark.nightly)
        for kind in ("GRU", "LSTM")
        for form in FORMS
    ]


@contextmanager
def on_a_gpu():
    """Keras 3 picks cuDNN while it traces. Keras 2 stores both paths, and TensorFlow's optimiser picks one."""
    build = tf.sysconfig.get_build_info() | {"is_cuda_build": True}  # else Keras leaves a GRU's gates in its own order
    paths = {}

    def gpu_path_instead(name, device, path, attributes):
        paths[name, device] = tf.function(path, autograph=False)
        return lambda **arguments: paths[name, "GPU"](**arguments)

    with (
        mock.patch.object(tf.sysconfig, "get_build_info", lambda: build),
        mock.patch("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True),
        mock.patch.object(gru_lstm_utils, "generate_defun_backend", gpu_path_instead),
        mock.patch.object(gru_lstm_utils, "function_register"),
    ):
        yield


def zeroing(layer):
    """cuDNN zeroes padded outputs, where Keras's CPU path repeats the last one unless it is told otherwise."""
    return lambda units, **options: layer(units, zero_output_for_mask="return_sequences" in options, **options)


def signature_of(model):
    spec = tf.TensorSpec(model.inputs[0].shape, model.inputs[0].dtype, "x")
    return tf.function(lambda x: named(model(x)), autograph=False).get_concrete_function(spec)


def named(outputs):
    return {f"out{index}": output for index, output in enumerate(tf.nest.flatten(outputs))}


def save(model, folder):
    holder = tf.Module()
    holder.weights = [getattr(weight, "_value", weight) for weight in model.weights]
    tf.saved_model.save(holder, folder / "saved", signature_of(model))
    return folder / "saved"


class TestCudnnKeras(CommonTFLayerTest):
    @pytest.fixture(autouse=True)
    def _bind(self, ie_device, precision):
        self.check = partial(self._test, ie_device=ie_device, precision=precision, batch_axes={"x": 0})

    def make_model(self, library, rnn, form, masked=False):
        x = library.Input([None], dtype="int32") if masked else library.Input([None, WIDTH])
        features = library.layers.Embedding(WORDS, WIDTH, mask_zero=True)(x) if masked else x
        model = library.Model(x, FORMS[form][0](library.layers, rnn, features))
        model.set_weights([self.rng.uniform(-0.6, 0.6, weight.shape) for weight in model.weights])
        return model

    def check_saved(self, path, twin, kind, form, inputs=None, **others):
        inputs = inputs or [self.rng.normal(size=(*sizes, WIDTH)).astype(np.float32) for sizes in ((3, 7), (1, 1))]
        feeds = [{"x": x} for x in inputs]
        counts = {f"{kind}Sequence": FORMS[form][1], "Loop": 0} | others
        targets = ["standard", "library"]
        self.check(path, counts, feeds=feeds, reference=lambda feed: named(twin(feed["x"])), targets=targets)

    @pytest.mark.parametrize(("kind", "form"), cases("GRU-both_ways", "LSTM-backwards"))
    def test_cudnn_layers(self, kind, form, tmp_path):
        model = self.make_model(tf_keras, {"GRU": CuDNNGRU, "LSTM": CuDNNLSTM}[kind], form)
        twin = self.make_model(tf_keras, getattr(tf_keras.layers, kind), form)
        model.save_weights(tmp_path / "weights.h5")
        twin.load_weights(tmp_path / "weights.h5")  # Keras converts them
        self.check_saved(save(model, tmp_path), twin, kind, form)

    @pytest.mark.parametrize("library", [tf_keras, keras], ids=["keras2", "keras3"])
    @pytest.mark.parametrize(("kind", "form"), cases("GRU-backwards", "LSTM-states"))
    def test_without_a_mask(self, kind, form, library, tmp_path):
        model = self.make_model(library, getattr(library.layers, kind), form)
        with on_a_gpu():
            path = save(model, tmp_path)
        self.check_saved(path, model, kind, form, Range=0)  # padding would need one

    @pytest.mark.filterwarnings("ignore:.*does not support masking")  # said of the mask that a layer passes on
    @pytest.mark.parametrize(("kind", "form"), cases("GRU-backwards", "LSTM-states"))
    def test_keras_3_with_a_mask(self, kind, form, tmp_path):
        """On a GPU it asserts that all padding is behind."""
        model = self.make_model(keras, zeroing(getattr(keras.layers, kind)), form, True)
        with on_a_gpu():
            path = save(model, tmp_path)
        self.check_saved(path, model, kind, form, [PADDED_BEHIND, WITH_HOLES, WITH_HOLES[:1, :1]])

    @pytest.mark.parametrize("kind", ["GRU", pytest.param("LSTM", marks=pytest.mark.nightly)])
    def test_keras_3_frozen_with_a_mask_and_a_start(self, kind, tmp_path):
        x = keras.Input([None], dtype="int32")
        features = keras.layers.Embedding(WORDS, HIDDEN, mask_zero=True)(x)
        start = keras.layers.Embedding(WORDS, HIDDEN)(x[:, 0])
        rnn = zeroing(getattr(keras.layers, kind))(HIDDEN, return_sequences=True, return_state=True, go_backwards=True)
        model = keras.Model(x, rnn(features, initial_state=[start] * (1 + (kind == "LSTM"))))
        with on_a_gpu():
            frozen = convert_variables_to_constants_v2(signature_of(model))
        path = tf.io.write_graph(frozen.graph, str(tmp_path), "model.pb", as_text=False)
        core = ov.Core()
        core.add_extension(ov_gru_frontend.extension_path())
        kernel = ov_gru_frontend.convert_model(path, target="kernel", input={"x": list(WITH_HOLES.shape)})
        for converted in (kernel, core.read_model(path)):
            results = core.compile_model(converted, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(WITH_HOLES)
            for output, expected in zip(frozen.outputs, model(WITH_HOLES), strict=True):
                np.testing.assert_allclose(results[output.name], expected, atol=1e-4)

    @pytest.mark.parametrize(("kind", "form"), cases("GRU-states"))
    def test_keras_2_with_a_mask(self, kind, form, tmp_path):
        """An If takes cuDNN when all padding is behind, and a loop otherwise."""
        model = self.make_model(tf_keras, zeroing(getattr(tf_keras.layers, kind)), form, True)
        with on_a_gpu():
            path = save(model, tmp_path)
        self.check(
            path,
            {"If": FORMS[form][1]},
            feeds=[{"x": PADDED_BEHIND}, {"x": WITH_HOLES}],
            reference=lambda feed: named(model(feed["x"])),
        )

    @pytest.mark.parametrize(("kind", "form"), cases("LSTM-backwards"))
    def test_frozen_keras_2_with_a_mask(self, kind, form):
        model = self.make_model(tf_keras, zeroing(getattr(tf_keras.layers, kind)), form, True)
        with on_a_gpu():
            frozen = convert_variables_to_constants_v2(signature_of(model), lower_control_flow=False)
        names = [output.name for output in frozen.outputs]
        self.check(
            frozen.graph.as_graph_def(),
            None,
            feeds=[{"x:0": PADDED_BEHIND}, {"x:0": WITH_HOLES}],
            reference=lambda feed: dict(zip(names, tf.nest.flatten(model(feed["x:0"])), strict=True)),
        )

    def test_in_memory(self):
        """OpenVINO reads the attributes of a live graph through Python, not from a file."""
        model = self.make_model(keras, keras.layers.GRU, "states")
        with on_a_gpu():
            function = signature_of(model)
        converted = ov.convert_model(function, extension=str(ov_gru_frontend.extension_path()))
        x = self.rng.normal(size=(3, 7, WIDTH)).astype(np.float32)
        results = ov.compile_model(converted, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)
        for actual, expected in zip(results.values(), model(x), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-4)
