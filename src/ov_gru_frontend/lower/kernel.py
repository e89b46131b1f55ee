"""The kernel target: one MatMul projects all inputs, and the extension library's GRUKernel does the recurrence."""

from functools import cache

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino.utils.node_factory import NodeFactory

from ..description import Cell, Floats, Recurrence
from ..graph.build import unsqueeze
from ..library import extension_path
from .target import States
from .weights import constant_like


class KernelTarget:
    def check(self, cell: Cell, *, masked: bool) -> None:
        """GRUKernel expresses every description."""

    def sequence(self, recurrence: Recurrence) -> States:
        cell, x = recurrence.cell, recurrence.x
        input_weights = np.concatenate([gate.input_weights for gate in cell.gates])
        inputs = [
            ops.matmul(x, constant_like(input_weights, x), transpose_a=False, transpose_b=True),
            constant_like(_recurrent_weights(cell), x),
            *(value for value in (recurrence.mask, recurrence.initial_state) if value is not None),
        ]
        attributes = {
            "gate_activation": cell.gate_activation.value,
            "candidate_activation": cell.candidate_activation.value,
            "reset": "after" if cell.reset_after else "before",
            "direction": "reverse" if recurrence.reverse else "forward",
            "masked": recurrence.mask is not None,
        }
        node = _factory().create("GRUKernel", inputs, attributes)
        return States(node, node.output(0), node.output(1))

    def step(self, cell: Cell, x: ov.Output, state: ov.Output) -> States:
        return self.sequence(Recurrence("step", cell, unsqueeze(x, 1), state, mask=None, reverse=False))


def _recurrent_weights(cell: Cell) -> Floats:
    """[3H, H + 2]. Each row ends in its input bias and its recurrent bias."""
    zeros = np.zeros(cell.hidden_size, np.float32)
    recurrent_biases = zeros, zeros, zeros if cell.recurrent_bias is None else cell.recurrent_bias
    gates = zip(cell.gates, recurrent_biases, strict=True)
    return np.concatenate([np.column_stack([gate.recurrent_weights, gate.bias, bias]) for gate, bias in gates])


@cache
def _factory() -> NodeFactory:
    factory = NodeFactory()
    factory.add_extension(extension_path())
    return factory
