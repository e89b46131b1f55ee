"""A transposed convolution keeps the activation that TensorFlow Lite has put into it."""

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
import tf_keras
from user_models import noise, randomised, with_ovc

from ov_gru_frontend import convert_model


@pytest.mark.parametrize("batch", [1, None])
@pytest.mark.every_other
def test_it_keeps_its_activation(batch, tmp_path):
    layer = tf_keras.layers.Conv2DTranspose
    layers = [
        layer(4, (2, 3), (1, 2), "same", activation="relu"),
        layer(3, (3, 4), (2, 3), "valid"),
        layer(2, (5, 4), 2, "same", use_bias=False, activation="relu6"),
    ]
    model, x = (
        randomised(tf_keras.Sequential([tf_keras.Input((5, 3, 2), batch), *layers])),
        20 * noise(batch or 2, 5, 3, 2),
    )
    (path := tmp_path / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    for converted in (convert_model(path), with_ovc(path)):
        result = ov.compile_model(converted, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]
        np.testing.assert_allclose(result, model(x), atol=1e-4)


@pytest.mark.parametrize("calibrated", [False, True], ids=["weights", "activations_too"])
def test_in_int8(calibrated, tmp_path):
    layer = tf_keras.layers.Conv2DTranspose(16, 3, activation="relu", bias_initializer="random_normal")
    model, x = tf_keras.Sequential([tf_keras.Input((5, 3, 16), 1), layer]), noise(1, 5, 3, 16)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = (lambda: [[x]]) if calibrated else None
    (path := tmp_path / "model.tflite").write_bytes(converter.convert())
    result = ov.compile_model(convert_model(path), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]
    np.testing.assert_allclose(result, model(x), atol=0.05)
