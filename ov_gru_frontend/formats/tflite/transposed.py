"""Translates a transposed convolution, for a file in which one has an activation. OpenVINO would leave that out."""

import openvino as ov
import openvino.opset13 as ops
from openvino.frontend import NodeContext

from ...graph.build import integers
from .activations import CLAMPS


def translate_transposed(activations: list[tuple[list[str], int]], node: NodeContext) -> list[ov.Output]:
    """The node has no name, so its activation is found by those of its operands."""
    shape, *operands = map(node.get_input, range(node.get_input_size()))
    weights, x, *bias = (ops.convert(operand, "f32") for operand in operands)  # by which the frontend dequantises
    own = {name for operand in operands for name in _names_of(operand)}
    found = {activation for names, activation in activations if own.issuperset(names[1:])}
    if len(found) != 1 or not found <= CLAMPS.keys():
        raise ValueError("it would leave out the activation of a transposed convolution")
    y = ops.convolution_backprop_data(
        ops.transpose(x, integers([0, 3, 1, 2])),
        ops.transpose(weights, integers([3, 0, 1, 2])),
        node.get_attribute("strides")[1:3],
        ops.gather(shape, integers([1, 2]), integers(0)),
        auto_pad="same_lower" if node.get_attribute("padding") == "SAME" else "valid",
    )
    y = ops.transpose(y, integers([0, 2, 3, 1]))
    return list(CLAMPS[found.pop()](ops.add(y, *bias) if bias else y).outputs())


def _names_of(value: ov.Output) -> set[str]:
    """A quantised tensor comes through nodes that have none."""
    while not value.get_names() and value.get_node().get_input_size():
        value = value.get_node().input_value(0)
    return set(value.get_names())
