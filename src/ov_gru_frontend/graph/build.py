"""Shorthands for the small nodes that every builder needs."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino.utils.node_factory import NodeFactory

BEYOND_ANY_SIZE = 2**30  # and still an i32, which the CPU device makes of every integer


def integers(values: int | Sequence[int]) -> ov.Output:
    return ops.constant(np.array(values, np.int64)).output(0)


def scalar_like(value: float, like: ov.Output) -> ov.Output:
    return ops.constant(np.array(value), like.get_element_type()).output(0)


def squeeze(value: ov.Output, *axes: int) -> ov.Output:
    return ops.squeeze(value, integers(axes)).output(0) if axes else value


def unsqueeze(value: ov.Output, *axes: int) -> ov.Output:
    return ops.unsqueeze(value, integers(axes)).output(0) if axes else value


def dimension(value: ov.Output, axis: int) -> ov.Dimension:
    shape = value.get_partial_shape()
    return shape[axis] if shape.rank.is_static else ov.Dimension()


def create_node(op: str, inputs: Sequence[ov.Output | ov.Node], attrs: Mapping[str, Any]) -> tuple[ov.Node, int]:
    """The node for a term of one of OpenVINO's own operations, and the term's output port."""
    attributes = {name: list(item) if isinstance(item, tuple) else item for name, item in attrs.items()}
    own = {name: item for name, item in attributes.items() if name not in ("opset", "port")}
    return _factory(attrs.get("opset", "opset13")).create(op, list(inputs), own), attrs.get("port", 0)


@cache
def _factory(opset: str) -> NodeFactory:
    return NodeFactory(opset)
