"""The base class of tests whose model is a GraphDef, or is saved already."""

import os

from .layer_test_class import CommonLayerTest
from .tensorflow_reference import tensor_name
from .utils.tf_utils import save_to_pb


class CommonTFLayerTest(CommonLayerTest):
    def produce_model_path(self, framework_model, save_path):
        if isinstance(framework_model, str | os.PathLike):
            return os.fspath(framework_model)
        return save_to_pb(framework_model, save_path)

    def get_framework_results(self, inputs_dict, model_path):
        return self.get_tf_results(self.prepare_tf_inputs(inputs_dict), model_path)

    def prepare_tf_inputs(self, inputs_dict):
        return {tensor_name(name): value for name, value in inputs_dict.items()}

    def get_tf_results(self, inputs_dict, model_path):
        return self._load_reference(model_path)(inputs_dict)
