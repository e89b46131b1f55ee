"""The weight layout that GRUSequence, GRUCell and GRUKernel share."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..description import Cell, Floats


def pack(cell: Cell) -> tuple[Floats, Floats, Floats]:
    """W, R and B in OpenVINO's gate order, which is the description's."""
    biases = [gate.bias for gate in cell.gates]
    if cell.recurrent_bias is not None:
        biases.append(cell.recurrent_bias)
    return (
        np.concatenate([gate.input_weights for gate in cell.gates]),
        np.concatenate([gate.recurrent_weights for gate in cell.gates]),
        np.concatenate(biases),
    )


def constant_like(weights: Floats, like: ov.Output) -> ov.Output:
    return ops.constant(weights, like.get_element_type()).output(0)
