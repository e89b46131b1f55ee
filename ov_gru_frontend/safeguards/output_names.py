"""TensorFlow's frontend drops the name of an output that is an input unchanged, as `tf.round` of integers is."""

import re

import openvino as ov

from ..graph.editing import set_apart


def name_passed_inputs(model: ov.Model) -> None:
    """The Result still has that name. It needs a tensor of its own, or the input would gain it too."""
    for result, output in zip(model.get_results(), model.outputs, strict=True):
        value, name = result.input_value(0), result.get_friendly_name()
        is_an_input = value.get_node().get_type_name() == "Parameter" and value.get_element_type() != ov.Type.string
        if is_an_input and re.fullmatch(r".+:\d+", name) and name not in value.names and output.names == value.names:
            result.input(0).replace_source_output(set_apart(value))
            output.get_tensor().set_names({name})
