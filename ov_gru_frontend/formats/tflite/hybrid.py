"""Where only its weights are int8, TensorFlow Lite also rounds a layer's input to 8 bits. OpenVINO does not."""

import copy
from typing import Any

import numpy as np
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

_OPERATOR = schema.BuiltinOperator
_SEQUENCES = [code for name, code in vars(_OPERATOR).items() if "_SEQUENCE_" in name]
# The place of each layer's input.
_LAYERS = {_OPERATOR.TRANSPOSE_CONV: 2} | dict.fromkeys(
    (_OPERATOR.BATCH_MATMUL, _OPERATOR.CONV_2D, _OPERATOR.DEPTHWISE_CONV_2D, _OPERATOR.FULLY_CONNECTED, *_SEQUENCES), 0
)


def with_float_weights(data: bytes) -> bytes | None:
    """The model with the weights of such layers widened. None if it has none."""
    model, has_any = flatbuffer_utils.convert_bytearray_to_object(data), False
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
    for graph in model.subgraphs:
        for layer in (each for each in graph.operators or () if codes[each.opcodeIndex] in _LAYERS):
            layer.inputs = list(layer.inputs)
            if graph.tensors[layer.inputs[_LAYERS[codes[layer.opcodeIndex]]]].type != schema.TensorType.FLOAT32:
                continue
            for place, weights in [(place, graph.tensors[at]) for place, at in enumerate(layer.inputs) if at >= 0]:
                is_stored = model.buffers[weights.buffer].data is not None and weights.sparsity is None
                if weights.type == schema.TensorType.INT8 and is_stored:
                    layer.inputs[place], has_any = len(graph.tensors), True
                    graph.tensors.append(_widened(weights, model.buffers))
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model)) if has_any else None


def _widened(weights: Any, buffers: list[Any]) -> Any:
    """A new tensor, whose buffer is added to `buffers`."""
    axis = weights.quantization.quantizedDimension
    values = np.frombuffer(buffers[weights.buffer].data, np.int8).reshape(weights.shape).swapaxes(axis, -1)
    values = (values * np.asarray(weights.quantization.scale, np.float32)).swapaxes(axis, -1)  # they are symmetric
    wide, buffer = copy.copy(weights), schema.BufferT()
    buffer.data = np.frombuffer(values.tobytes(), np.uint8)
    wide.type, wide.quantization, wide.buffer = schema.TensorType.FLOAT32, None, len(buffers)
    buffers.append(buffer)
    return wide
