"""An index that drops one axis and adds another."""

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf

from ov_gru_frontend import convert_model

KEYS = [np.s_[:, -1, None], np.s_[0, :, None], np.s_[None, 1, ::-1], np.s_[None, 2, ..., None, 1:], np.s_[..., None, 0]]


@pytest.mark.parametrize("shape", [(3, 4, 5), (None, None, 5)], ids=["static", "open"])
def test_they_give_numpys_values(shape):
    function = tf.function(lambda x: [x[key] for key in KEYS], input_signature=[tf.TensorSpec(shape)], autograph=False)
    x = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
    results = ov.compile_model(convert_model(function), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)
    for actual, key in zip(results.values(), KEYS, strict=True):
        np.testing.assert_array_equal(actual, x[key], strict=True)
