"""The base class of tests whose model is a Keras model."""

from pathlib import Path

from .layer_test_class import CommonLayerTest


def save_to_tf2_savedmodel(tf2_model, path_to_saved_tf2_model):
    tf2_model.export(str(path_to_saved_tf2_model))
    return path_to_saved_tf2_model


class CommonTF2LayerTest(CommonLayerTest):
    def produce_model_path(self, framework_model, save_path):
        return save_to_tf2_savedmodel(framework_model, str(Path(save_path, "saved_model")))

    def get_framework_results(self, inputs_dict, model_path):
        return self.get_tf2_keras_results(inputs_dict, model_path)

    def get_tf2_keras_results(self, inputs_dict, model_path):
        return self._load_reference(model_path)(inputs_dict)
