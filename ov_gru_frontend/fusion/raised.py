"""A recurrence as one node of the graph, from when it is found until a target has lowered it.

While the graph holds these, every pass sees what each recurrence means and what lies between them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import openvino as ov

from ..cells.recurrence import Recurrence
from ..graph.build import dimension
from ..layers.reading import Reading
from ..layers.recurrent import recurrent_results
from ..layers.scan import Scan, ScanOperands, scan_results
from ..layers.sizes import Size
from ..layers.tensors import Tensor
from ..terms.lift import type_name


class RaisedNode(ov.Op):  # type: ignore[misc]
    """Its outputs are the first state after each step, each state after the last, and other values of each step."""

    name_in_model: str
    real: str  # the type of its floats

    def __init__(self, outline: Any, operands: Sequence[ov.Output]) -> None:
        self._copies: list[RaisedNode] = []
        self._outline = outline  # the graph has the operands, and rewires them
        super().__init__(self, operands)
        self.constructor_validate_and_infer_types()

    @property
    def starts(self) -> Sequence[ov.Output | None]:
        raise NotImplementedError

    @property
    def finals(self) -> list[ov.Output]:
        return list(self.outputs()[1 : 1 + len(self.starts)])

    def layer_operands(self) -> list[tuple[ov.Output, int]]:
        """As the kernel's layer takes them, each with its rank."""
        raise NotImplementedError

    def layer_results(self, operands: Sequence[Tensor], reading: Reading) -> list[Tensor]:
        raise NotImplementedError

    def discard(self) -> None:
        """OpenVINO never frees a node that Python defines. It must hold no weights, and be nobody's consumer."""
        for node in [self, *self._copies]:
            node.set_arguments([])
            del node._outline
        self._copies.clear()

    def clone_with_new_inputs(self, operands: list[ov.Output]) -> Self:
        """The copy is discarded with this node."""
        self._copies.append(copy := type(self)(self._outline, operands))
        return copy

    def _set_outputs(self, types: Sequence[ov.Type], shapes: Sequence[Sequence[ov.Dimension | int]]) -> None:
        self.set_output_size(len(shapes))
        for index, (element_type, shape) in enumerate(zip(types, shapes, strict=True)):
            self.set_output_type(index, element_type, ov.PartialShape(list(shape)))


class RecurrenceNode(RaisedNode):
    """Of a known cell. A state is [N, H], and [N, T, H] at each step."""

    _outline: Recurrence[int]

    @classmethod
    def of(cls, recurrence: Recurrence[ov.Output]) -> Self:
        return cls(recurrence.on(range(len(recurrence.operands()))), recurrence.operands())

    @property
    def recurrence(self) -> Recurrence[ov.Output]:
        return self._outline.on(self.input_values())

    @property
    def starts(self) -> Sequence[ov.Output | None]:
        return self.recurrence.starts

    def every_step(self, state: int) -> ov.Output:
        return self.output(state and len(self._outline.starts) + state)

    def start_from(self, starts: tuple[ov.Output, ...]) -> None:
        recurrence = replace(self.recurrence, starts=starts)
        self._outline = recurrence.on(range(len(recurrence.operands())))
        self.set_arguments(recurrence.operands())

    def layer_operands(self) -> list[tuple[ov.Output, int]]:
        recurrence = self.recurrence
        rank = 2 if recurrence.is_one_step else 3
        others = (value for value in (*recurrence.starts, recurrence.mask) if value is not None)
        scores = map(recurrence.cell.as_operand, recurrence.per_step.values())
        return [(recurrence.x, rank), *((own, 2) for own in others), *((own, rank) for own in scores)]

    def layer_results(self, operands: Sequence[Tensor], reading: Reading) -> list[Tensor]:
        return recurrent_results(self._outline.on(operands), reading)

    def validate_and_infer_types(self) -> None:
        recurrence = self.recurrence
        self.name_in_model, self.real = recurrence.name, type_name(recurrence.x)
        rows = [dimension(operand, 0) for operand in recurrence.operands()]
        batch, hidden = next((size for size in rows if size.is_static), rows[0]), recurrence.cell.hidden_size
        steps = ov.Dimension(1) if recurrence.is_one_step else dimension(recurrence.x, 1)
        every_step, states = [batch, steps, hidden], len(recurrence.starts)
        shapes = [every_step, *[[batch, hidden]] * states, *[every_step] * (states - 1)]
        self._set_outputs([recurrence.x.get_element_type()] * len(shapes), shapes)


class ScanNode(RaisedNode):
    """Of any other loop. Its last output is the number of steps that it took."""

    _outline: Scan

    @property
    def scan(self) -> Scan:
        return self._outline

    @property
    def operands(self) -> ScanOperands[ov.Output]:
        return self.scan.operands(self.input_values())

    @property
    def starts(self) -> Sequence[ov.Output]:
        return self.operands.starts

    def start_from(self, starts: Sequence[ov.Output]) -> None:
        self.set_arguments(self.operands._replace(starts=starts).flat())

    def layer_operands(self) -> list[tuple[ov.Output, int]]:
        scan, ranks = self.scan, [len(own.shape) for own in self.scan.body.inputs]
        starts, others = ranks[: scan.states], ranks[scan.states :]
        sequences = [2 + rank for rank in others[: scan.sequences]]
        return [
            *zip(self.input_values(), ScanOperands(sequences, 2, starts, others[scan.sequences :]).flat(), strict=True)
        ]

    def layer_results(self, operands: Sequence[Tensor], reading: Reading) -> list[Tensor]:
        return scan_results(self.scan, operands, reading)

    def validate_and_infer_types(self) -> None:
        scan, steps = self.scan, Size.of_axis(None, 0, None)
        self.name_in_model, self.real = scan.name, scan.real
        shapes = [[dimension(value, axis) for axis in range(rank)] for value, rank in self.layer_operands()]
        axes = [*scan.axes(shapes), (steps, dimension(self.operands.steps, 1))]
        known = {own.axis: size.get_length() for own, size in axes if own.axis and size.is_static}
        sizes = ([size.given(known).fixed for size in shape] for shape in scan.result_shapes(steps).flat())
        types = [getattr(ov.Type, name) for name in scan.result_types()]
        self._set_outputs(types, [[-1 if size is None else size for size in shape] for shape in sizes])
