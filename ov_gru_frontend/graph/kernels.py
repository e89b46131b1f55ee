"""The ports of a GRUKernel."""

from typing import NamedTuple

import openvino as ov


class KernelPorts(NamedTuple):
    pools: list[ov.Output]
    operands: list[ov.Output]
    ranks: list[int]  # that the operands are declared to have


def kernel_ports(node: ov.Node) -> KernelPorts:
    shapes = [word for word in node.get_attributes()["inputs"].split() if word != "weights"]
    values, count = node.input_values(), node.get_input_size() - len(shapes)
    return KernelPorts(values[:count], values[count:], [shape.count(",") + (shape != "[]") for shape in shapes])
