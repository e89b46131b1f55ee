"""The standard target: OpenVINO's own sequence and cell operations, which run without the plugin."""

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

import numpy as np
import openvino as ov
from openvino.op import Constant

from ..cells.cell import Cell
from ..cells.recurrence import Recurrence
from ..errors import Refusal
from ..graph.build import unsqueeze, zeros_for
from ..openvino_glue.nodes import create_node
from ..sequences import build
from ..sequences.build import ACTIVATIONS, HOLD, Results, SequenceOperation
from .target import KERNEL_RUNS_IT, Target
from .weights import converted, made_once


class DirectionGroup(NamedTuple):
    """Recurrences that the plan lets it build as one."""

    directions: Sequence[Recurrence[ov.Output]]  # one; or forward and reverse, of one form, over one x, with no mask
    all_finals: bool = True  # whether a final state besides the first is used


class StandardTarget(Target):
    """narrowing.py gives its nodes their weight format."""

    def operation(self, family: type[Cell], *, one_step: bool) -> str | None:
        return family.cell_operation if one_step else family.sequence_operation

    def check(self, recurrence: Recurrence[Any], *, all_finals: bool, all_steps: bool = False) -> None:
        if objection := _objection(recurrence, all_finals, all_steps):
            raise Refusal(f"it is {recurrence.cell.noun}{objection}; {KERNEL_RUNS_IT}")

    def gains_on(self, kind: str, activations: Set[str]) -> bool:
        return activations <= (ACTIVATIONS - {"relu"} if kind == "LSTM" else ACTIVATIONS)

    def lower(self, group: DirectionGroup) -> Sequence[Results]:
        """The results of each direction."""
        first, *others = group.directions
        cell, x = first.cell, first.x
        if first.is_one_step:
            return [_one_step(first)]
        weights = _constants([direction.cell for direction in group.directions], x, one_step=False)
        layer = SequenceOperation(str(cell.sequence_operation), cell.attributes(), weights)
        if others:
            return build.both_ways(layer, x, first.starts, others[0].starts)
        if first.mask is None:
            return [build.one_way(layer, x, first.starts, reverse=first.reverse)]
        holding = _must_hold(first, group.all_finals)
        return [build.masked(layer, x, first.starts, first.mask, reverse=first.reverse, holding=holding)]


def _objection(recurrence: Recurrence[Any], all_finals: bool, all_steps: bool) -> str | None:
    cell, operation = recurrence.cell, recurrence.cell.sequence_operation
    if operation is None:
        return ", for which OpenVINO has no standard operation"
    if cell.peculiarity:
        return f" that {cell.peculiarity}, which {operation} cannot express"
    for activation in cell.activations:
        if activation.value not in ACTIVATIONS:
            return f", but {operation} has no {activation.value} activation"
    if all_steps and cell.states[1:]:
        return f" whose state {cell.states[1]} is used at every step, and {operation} gives only the last"
    if _must_hold(recurrence, all_finals) and not _can_hold(cell):
        return (
            f" whose last cell state is used, and {operation} can keep that through masked steps only with sigmoid "
            "gates and a bounded output"
        )
    return None


def _one_step(recurrence: Recurrence[ov.Output]) -> Results:
    cell, x = recurrence.cell, recurrence.x
    states = [zeros_for(x, cell.hidden_size) if start is None else start for start in recurrence.starts]
    node = create_node(str(cell.cell_operation), [x, *states, *_constants([cell], x, one_step=True)], cell.attributes())
    return Results(node, unsqueeze(node.output(0), 1), node.outputs())


def _must_hold(recurrence: Recurrence[Any], all_finals: bool) -> bool:
    return all_finals and recurrence.mask is not None and len(recurrence.starts) > 1


def _can_hold(cell: Cell) -> bool:
    _, r, b = cell.packed()
    return build.can_hold(cell.attributes()) and bool((np.abs(r).sum(axis=1) + np.abs(b) < HOLD / 2).all())


def _constants(cells: Sequence[Cell], like: ov.Output, *, one_step: bool) -> list[ov.Output]:
    """W, R and B. A sequence operation has its directions on a first axis."""
    element_type = like.get_element_type()

    def tensors() -> list[ov.Tensor]:
        columns = zip(*(cell.packed() for cell in cells), strict=True)
        return [
            converted(parts if one_step else [part[np.newaxis] for part in parts], element_type) for parts in columns
        ]

    shared = made_once(cells, (one_step, element_type.get_type_name()), tensors)
    return [Constant(tensor, shared_memory=True).output(0) for tensor in shared]
