"""The kernel target: the extension library's GRUKernel runs a whole stack. docs/operations.md specifies it.

Other cells than the GRU and the AUGRU are the standard target's.
"""

from collections.abc import Sequence
from typing import Any

import openvino as ov
import openvino.opset13 as ops

from ..cells.augru import AUGRU
from ..cells.cell import Cell
from ..cells.gru import GRU
from ..cells.recurrence import Recurrence
from ..cells.stack import Blank, Dense, Layer, Outside, Part, Result, Stack
from ..errors import Error
from ..graph.build import scalar_like
from ..openvino_glue.nodes import create_node
from .kernel_weights import kernel_weights
from .standard import StandardTarget

_OPERATION, _SECOND_VERSION, _THIRD_VERSION = "GRUKernel", "GRUKernel2", "GRUKernel3"


class KernelTarget(StandardTarget):
    def operation(self, family: type[Cell], *, one_step: bool) -> str | None:
        return _OPERATION if issubclass(family, GRU) else super().operation(family, one_step=one_step)

    def check(self, recurrence: Recurrence[Any], *, all_finals: bool) -> None:
        if not isinstance(recurrence.cell, GRU):
            super().check(recurrence, all_finals=all_finals)

    def lower_stack(self, stack: Stack) -> ov.Node:
        program = _Program(stack.layers)
        attributes = {
            "layers": "; ".join(program.statements),
            "outputs": " ".join(map(program.joined, stack.outputs)),
            "inputs": " ".join(declaration for _, declaration in program.inputs),
        }
        values = [value for value, _ in program.inputs]
        operations = (layer.operation for layer in stack.layers if not isinstance(layer.operation, Blank))
        owners = [operation.cell if isinstance(operation, Recurrence) else operation for operation in operations]
        try:
            weights = kernel_weights(owners, values[0], self.weight_format)
        except Error as error:
            names = (layer.operation.name for layer in stack.layers if isinstance(layer.operation, Recurrence))
            raise Error(f"{next(names)!r}: {error}") from None
        if self.weight_format.needs_kernel:
            attributes["weight_format"] = self.weight_format.name
        version = _THIRD_VERSION if self.weight_format.needs_kernel else _SECOND_VERSION
        return create_node(version, [*weights, *values], attributes, opset=None)


class _Program:
    """The text of the operation's attributes."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.inputs: dict[tuple[ov.Output, str], str] = {}  # from a value and its declaration to its name
        self._numbers = {layer: number for number, layer in enumerate(layers)}
        self.statements = list(map(self._statement, layers))

    def joined(self, parts: Sequence[Part]) -> str:
        return "+".join(map(self._name, parts))

    def _name(self, part: Part) -> str:
        if isinstance(part, Result):
            return f"{'h' if part.is_final else 'y'}{self._numbers[part.layer]}"
        return self._input(part.value, f"{'steps' if part.has_steps else 'rows'}:{part.width}")

    def _input(self, value: ov.Output, declaration: str) -> str:
        return self.inputs.setdefault((value, declaration), f"x{len(self.inputs)}")

    def _statement(self, layer: Layer) -> str:
        sources = self.joined(layer.sources)
        match layer.operation:
            case Blank(mask):
                kind, own = "blank", {"mask": self._input(mask, "mask")}
            case Dense(activation=activation):
                kind, own = "dense", {"units": str(layer.width), "f": activation}
            case recurrence:
                kind, own = "gru", self._gru(recurrence)
        settings = [("from", sources), *own.items(), *sorted(layer.limits)]
        return " ".join([kind, *(f"{key}={value}" for key, value in settings)])

    def _gru(self, recurrence: Recurrence[ov.Output]) -> dict[str, str]:
        cell, (start,) = recurrence.cell, recurrence.starts
        settings = {
            "units": str(cell.hidden_size),
            "f": cell.activations[0].value,
            "g": cell.activations[1].value,
            "reset": "after" if cell.attributes()["linear_before_reset"] else "before",
            "direction": "reverse" if recurrence.reverse else "forward",
        }
        if start is not None:
            settings["start"] = self._name(Outside(start, cell.hidden_size, has_steps=False))
        if recurrence.mask is not None:
            settings["mask"] = self._input(recurrence.mask, "mask")
        if isinstance(cell, AUGRU):
            score = _scaled(recurrence.per_step["score"], cell)
            settings["score"] = self._name(Outside(score, 1, has_steps=not recurrence.is_one_step))
            settings["scores"] = "candidate" if cell.scales_candidate else "state"
        return settings


def _scaled(score: ov.Output, cell: AUGRU) -> ov.Output:
    score = score if cell.scale == 1 else ops.multiply(score, scalar_like(cell.scale, score)).output(0)
    return score if cell.shift == 0 else ops.add(score, scalar_like(cell.shift, score)).output(0)
