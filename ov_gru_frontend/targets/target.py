"""What a target must be able to build."""

from typing import NamedTuple, Protocol

import openvino as ov

from ..cells.cell import Cell, Recurrence


class States(NamedTuple):
    node: ov.Node  # the one that does the recurrence
    every_step: ov.Output  # [N, T, H]; a masked step repeats the state before it
    final: ov.Output  # [N, H]; the initial state where there are no steps


class Target(Protocol):
    """Builds new nodes beside the model. It owns gate order and layout, and changes nothing that exists."""

    keeps_sequences: bool  # whether a GRUSequence that the model came with stays

    def check(self, cell: Cell) -> None:
        """Raises Refusal for what the target cannot express exactly."""

    def sequence(self, recurrence: Recurrence) -> States: ...

    def step(self, cell: Cell, x: ov.Output, state: ov.Output) -> States:
        """One step from x [N, I] and state [N, H]."""
