"""Translates TensorFlow's tensor lists, which a .tflite file keeps as "Flex" operations where the batch is open.

A list is one tensor, with its items along the first axis. An open size of those is 1 until the first write.
"""

from collections.abc import Callable

import openvino as ov
import openvino.opset13 as ops
from openvino.frontend import NodeContext

from ...graph.build import integers, size_of, unsqueeze

UNKNOWN_RANK = "the rank of a tensor list's items is not known"


def _sizes(value: ov.Output) -> ov.Output:
    return ops.reshape(ops.convert(value, "i64"), integers([-1]), False).output(0)


def _reserve(node: NodeContext) -> list[ov.Output]:
    item_shape, length = node.get_input(0), node.get_input(1)
    if item_shape.get_partial_shape().rank != 1:
        raise ValueError(UNKNOWN_RANK)
    shape = ops.concat([_sizes(length), ops.abs(_sizes(item_shape))], 0)
    return list(ops.broadcast(ops.constant(0.0, ov.Type.f32), shape).outputs())


def _set_item(node: NodeContext) -> list[ov.Output]:
    items, index, item = map(node.get_input, range(3))
    widened = ops.broadcast(ops.convert_like(items, item), ops.concat([size_of(items, 0), ops.shape_of(item)], 0))
    return list(ops.scatter_update(widened, _sizes(index), unsqueeze(item, 0), integers(0)).outputs())


def _get_item(node: NodeContext) -> list[ov.Output]:
    return list(ops.gather(node.get_input(0), node.get_input(1), integers(0)).outputs())


def _as_it_is(node: NodeContext) -> list[ov.Output]:
    return list(ops.convert_like(node.get_input(0), node.get_input(0)).outputs())  # a node, to take the output's name


TRANSLATORS: dict[str, Callable[[NodeContext], list[ov.Output]]] = {
    "FlexTensorListReserve": _reserve,
    "FlexTensorListSetItem": _set_item,
    "FlexTensorListGetItem": _get_item,
    "FlexTensorListFromTensor": _as_it_is,
    "FlexTensorListStack": _as_it_is,
}
