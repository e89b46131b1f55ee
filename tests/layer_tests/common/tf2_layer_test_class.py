"""The base class of tests whose model is a Keras model."""

from collections.abc import Mapping
from pathlib import Path
from unittest import mock

import tensorflow as tf

from .layer_test_class import CommonLayerTest


def save_to_tf2_savedmodel(tf2_model, path_to_saved_tf2_model):
    call = tf2_model.__call__
    # Both Kerases export this attribute, so they still find the inputs' signature for any kind of model.
    with mock.patch.object(tf2_model, "__call__", lambda *inputs: _for_a_signature(call(*inputs))):
        tf2_model.export(str(path_to_saved_tf2_model))
    return path_to_saved_tf2_model


def _for_a_signature(outputs):
    """It takes a tensor, or one list or dict of them. A flat dict keeps its keys as names."""
    parts = outputs.values() if isinstance(outputs, Mapping) else [outputs]
    return tf.nest.flatten(outputs) if any(map(tf.nest.is_nested, parts)) else outputs


class CommonTF2LayerTest(CommonLayerTest):
    def produce_model_path(self, framework_model, save_path):
        return save_to_tf2_savedmodel(framework_model, str(Path(save_path, "saved_model")))

    def get_framework_results(self, inputs_dict, model_path):
        return self.get_tf2_keras_results(inputs_dict, model_path)

    def get_tf2_keras_results(self, inputs_dict, model_path):
        return self._load_reference(model_path)(inputs_dict)
