"""The standard target: OpenVINO's own sequence and cell operations, which run without the plugin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import openvino as ov

from ..algebra.activations import Activation
from ..algebra.affine import Floats
from ..cells.cell import Cell
from ..cells.recurrence import Recurrence
from ..errors import Refusal
from ..graph.build import unsqueeze, zeros_for
from ..openvino_glue.nodes import create_node
from ..sequences import build
from ..sequences.build import HOLD, Layer, Results
from ..weight_formats import UNROUNDED, WeightFormat
from .target import Group
from .weights import constants

_ACTIVATIONS = {Activation.SIGMOID, Activation.TANH, Activation.RELU}
_KERNEL_HINT = '; target="kernel" (--target kernel) runs it'


@dataclass(frozen=True)
class StandardTarget:
    weight_format: WeightFormat = UNROUNDED  # which narrowing.py gives to its nodes

    def storing(self, weight_format: WeightFormat) -> Self:
        return replace(self, weight_format=weight_format)

    def operation(self, family: type[Cell], *, one_step: bool) -> str | None:
        return family.cell_operation if one_step else family.sequence_operation

    def check(self, recurrence: Recurrence[Any], *, all_finals: bool) -> None:
        cell, operation = recurrence.cell, recurrence.cell.sequence_operation
        hint = _KERNEL_HINT * cell.is_gru
        if operation is None:
            raise Refusal(f"it is {cell.noun}, for which OpenVINO has no standard operation{hint}")
        for activation in cell.activations:
            if activation not in _ACTIVATIONS:
                raise Refusal(f"it is {cell.noun}, but {operation} has no {activation.value} activation{hint}")
        if _must_hold(recurrence, all_finals) and not _can_hold(cell):
            raise Refusal(
                f"it is {cell.noun} whose last cell state is used, and {operation} can keep that through masked "
                "steps only with sigmoid gates and a bounded output"
            )

    def lower(self, group: Group) -> Sequence[Results]:
        first, *others = group.directions
        cell, x = first.cell, first.x
        if first.is_one_step:
            return [_one_step(first)]
        weights = constants([direction.cell for direction in group.directions], _for_sequence, x)
        layer = Layer(str(cell.sequence_operation), cell.attributes(), weights)
        if others:
            return build.both_ways(layer, x, first.starts, others[0].starts)
        if first.mask is None:
            return [build.one_way(layer, x, first.starts, reverse=first.reverse)]
        holding = _must_hold(first, group.all_finals)
        return [build.masked(layer, x, first.starts, first.mask, reverse=first.reverse, holding=holding)]


def _one_step(recurrence: Recurrence[ov.Output]) -> Results:
    cell, x = recurrence.cell, recurrence.x
    states = [zeros_for(x, cell.hidden_size) if start is None else start for start in recurrence.starts]
    node = create_node(str(cell.cell_operation), [x, *states, *constants([cell], _for_cell, x)], cell.attributes())
    return Results(node, unsqueeze(node.output(0), 1), node.outputs())


def _must_hold(recurrence: Recurrence[Any], all_finals: bool) -> bool:
    return all_finals and recurrence.mask is not None and len(recurrence.starts) > 1


def _can_hold(cell: Cell) -> bool:
    _, r, b = cell.packed()
    return build.can_hold(cell.attributes()) and bool((np.abs(r).sum(axis=1) + np.abs(b) < HOLD / 2).all())


def _for_cell(cell: Cell) -> list[Floats]:
    return cell.packed()


def _for_sequence(cell: Cell) -> list[Floats]:
    return [weights[np.newaxis] for weights in cell.packed()]
