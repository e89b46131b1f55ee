"""A recurrence as one node of the graph, from when it is found until a target has lowered it.

While the graph holds these, every pass sees what each recurrence means and what lies between them.
"""

from dataclasses import replace

import openvino as ov

from ..cells.recurrence import Recurrence
from ..graph.build import dimension


class RecurrenceNode(ov.Op):  # type: ignore[misc]
    """Its outputs are the first state after each step, [N, T, H], each state after the last, [N, H], and then the other
    states after each step.
    """

    def __init__(self, recurrence: Recurrence[ov.Output]) -> None:
        self._copies: list[RecurrenceNode] = []
        self._outline = recurrence.on(range(len(recurrence.operands())))  # the graph has the operands, and rewires them
        super().__init__(self, recurrence.operands())
        self.constructor_validate_and_infer_types()

    @property
    def recurrence(self) -> Recurrence[ov.Output]:
        return self._outline.on(self.input_values())

    @property
    def finals(self) -> list[ov.Output]:
        return list(self.outputs()[1 : 1 + len(self._outline.starts)])

    def every_step(self, state: int) -> ov.Output:
        return self.output(state and len(self._outline.starts) + state)

    def start_from(self, starts: tuple[ov.Output, ...]) -> None:
        recurrence = replace(self.recurrence, starts=starts)
        self._outline = recurrence.on(range(len(recurrence.operands())))
        self.set_arguments(recurrence.operands())

    def discard(self) -> None:
        """OpenVINO never frees a node that Python defines. It must hold no weights, and be nobody's consumer."""
        for node in (self, *self._copies):
            node.set_arguments([])
            del node._outline
        self._copies.clear()

    def clone_with_new_inputs(self, operands: list[ov.Output]) -> "RecurrenceNode":
        """The copy is discarded with this node."""
        self._copies.append(RecurrenceNode(self._outline.on(operands)))
        return self._copies[-1]

    def validate_and_infer_types(self) -> None:
        recurrence = self.recurrence
        rows = [dimension(operand, 0) for operand in recurrence.operands()]
        batch, hidden = next((size for size in rows if size.is_static), rows[0]), recurrence.cell.hidden_size
        steps = ov.Dimension(1) if recurrence.is_one_step else dimension(recurrence.x, 1)
        every_step, states = [batch, steps, hidden], len(recurrence.starts)
        shapes = [every_step, *[[batch, hidden]] * states, *[every_step] * (states - 1)]
        self.set_output_size(len(shapes))
        for index, shape in enumerate(shapes):
            self.set_output_type(index, recurrence.x.get_element_type(), ov.PartialShape(shape))
