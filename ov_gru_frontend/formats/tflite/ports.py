"""Gives a translated model the names of its signature."""

from collections.abc import Mapping

import openvino as ov
import openvino.opset13 as ops

from ...graph.editing import set_apart


def add_port_names(model: ov.Model, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
    """`inputs` and `outputs` map names to those of tensors. `ovc` may have cut some off."""
    ports = {tensor: port for port in model.inputs for tensor in port.get_names()}
    for name, tensor in inputs.items():
        if tensor in ports:
            _name(ports[tensor].get_node(), name)
    results = {result: result.input_value(0).get_names() for result in model.get_results()}
    unnamed, named = list(results), set(model.inputs)
    for name, tensor in outputs.items():
        if not (candidates := [result for result in (*unnamed, *results) if tensor in results[result]]):
            continue
        result, value = candidates[0], candidates[0].input_value(0)
        if result in unnamed:
            unnamed.remove(result)
        else:
            model.add_results([result := ops.result(value)])
        if value in named:  # the ports of one tensor would share all their names
            result.input(0).replace_source_output(set_apart(value))
            result.validate_and_infer_types()
            result.get_output_tensor(0).set_names({name})
        named.add(value)
        _name(result, name)


def _name(node: ov.Node, name: str) -> None:
    node.get_output_tensor(0).add_names({name})
    node.set_friendly_name(name)
