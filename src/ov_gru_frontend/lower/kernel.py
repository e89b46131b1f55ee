"""The kernel target: one MatMul projects all inputs, and the extension library's GRUKernel does the recurrence."""

from functools import cache

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino.utils.node_factory import NodeFactory

from ..description import Cell, Recurrence
from ..graph.build import unsqueeze
from ..library import extension_path
from .target import States
from .weights import constant_like, pack


class KernelTarget:
    def check(self, cell: Cell, *, masked: bool) -> None:
        """GRUKernel expresses every description."""

    def sequence(self, recurrence: Recurrence) -> States:
        cell, x, initial = recurrence.cell, recurrence.x, recurrence.initial_state
        w, r, b = (constant_like(weights, x) for weights in pack(cell))
        if initial is None:
            initial = constant_like(np.zeros(cell.hidden_size, np.float32), x)
        inputs = [ops.matmul(x, w, transpose_a=False, transpose_b=True), r, b, initial]
        if recurrence.mask is not None:
            inputs.append(recurrence.mask)
        attributes = {
            "gate_activation": cell.gate_activation.value,
            "candidate_activation": cell.candidate_activation.value,
            "reset": "after" if cell.reset_after else "before",
            "direction": "reverse" if recurrence.reverse else "forward",
        }
        node = _factory().create("GRUKernel", inputs, attributes)
        return States(node, node.output(0), node.output(1))

    def step(self, cell: Cell, x: ov.Output, state: ov.Output) -> States:
        return self.sequence(Recurrence("step", cell, unsqueeze(x, 1), state, mask=None, reverse=False))


@cache
def _factory() -> NodeFactory:
    factory = NodeFactory()
    factory.add_extension(extension_path())
    return factory
