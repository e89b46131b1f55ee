"""The kernel target: one MatMul projects all inputs, and the extension library's GRUKernel does the recurrence.

Other cells than the GRU are the standard target's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..algebra.affine import Floats
from ..cells.cell import Cell
from ..cells.gru import GRU
from ..cells.recurrence import Recurrence
from ..graph.build import unsqueeze
from ..openvino_glue.nodes import create_node
from ..sequences.build import Results
from .standard import StandardTarget
from .target import Group
from .weights import constants

_OPERATION = "GRUKernel"


class KernelTarget(StandardTarget):
    def operation(self, family: type[Cell], *, one_step: bool) -> str | None:
        return _OPERATION if family is GRU else super().operation(family, one_step=one_step)

    def check(self, recurrence: Recurrence[Any], *, all_finals: bool) -> None:
        if type(recurrence.cell) is not GRU:
            super().check(recurrence, all_finals=all_finals)

    def lower(self, group: Group) -> Sequence[Results]:
        if type(group.directions[0].cell) is not GRU:
            return super().lower(group)
        return [_kernel(direction) for direction in group.directions]


def _kernel(recurrence: Recurrence[ov.Output]) -> Results:
    cell, x = recurrence.cell, unsqueeze(recurrence.x, 1) if recurrence.is_one_step else recurrence.x
    w, r = constants([cell], _for_kernel, x)
    optional = [value for value in (recurrence.mask, *recurrence.starts) if value is not None]
    attributes = {
        "gate_activation": cell.activations[0].value,
        "candidate_activation": cell.activations[1].value,
        "reset": "after" if cell.attributes()["linear_before_reset"] else "before",
        "direction": "reverse" if recurrence.reverse else "forward",
        "masked": recurrence.mask is not None,
    }
    node = create_node(_OPERATION, [ops.matmul(x, w, False, True), r, *optional], attributes, opset=None)
    return Results(node, node.output(0), [node.output(1)])


def _for_kernel(cell: Cell) -> list[Floats]:
    """W, and R with each row ending in its input bias and its recurrent bias."""
    w, r, b = cell.packed()
    recurrent_biases = np.pad(b[len(r) :], (2 * len(r) - len(b), 0))
    return [w, np.column_stack([r, b[: len(r)], recurrent_biases])]
