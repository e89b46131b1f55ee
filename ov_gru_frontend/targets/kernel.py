"""The kernel target: one MatMul projects all inputs, and the extension library's GRUKernel does the recurrence."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..algebra.affine import Floats
from ..cells.cell import Cell, Recurrence
from ..graph.build import unsqueeze
from ..openvino_glue.nodes import create_node
from .target import States
from .weights import constants


class KernelTarget:
    keeps_sequences = False

    def check(self, cell: Cell) -> None:
        """GRUKernel expresses every description."""

    def sequence(self, recurrence: Recurrence) -> States:
        cell, x = recurrence.cell, recurrence.x
        w, r = constants(cell, _for_kernel, x)
        optional = [value for value in (recurrence.mask, recurrence.initial_state) if value is not None]
        attributes = {
            "gate_activation": cell.gate_activation.value,
            "candidate_activation": cell.candidate_activation.value,
            "reset": "after" if cell.reset_after else "before",
            "direction": "reverse" if recurrence.reverse else "forward",
            "masked": recurrence.mask is not None,
        }
        node = create_node("GRUKernel", [ops.matmul(x, w, False, True), r, *optional], attributes, None)
        return States(node, node.output(0), node.output(1))

    def step(self, cell: Cell, x: ov.Output, state: ov.Output) -> States:
        return self.sequence(Recurrence("step", cell, unsqueeze(x, 1), state, mask=None, reverse=False))


def _for_kernel(cell: Cell) -> list[Floats]:
    """W, and R with each row ending in its input bias and its recurrent bias."""
    zeros = np.zeros(cell.hidden_size, np.float32)
    recurrent_biases = zeros, zeros, zeros if cell.recurrent_bias is None else cell.recurrent_bias
    gates = zip(cell.gates, recurrent_biases, strict=True)
    return [
        np.concatenate([gate.input_weights for gate in cell.gates]),
        np.concatenate([np.column_stack([gate.recurrent_weights, gate.bias, bias]) for gate, bias in gates]),
    ]
