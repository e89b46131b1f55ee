"""What a target must be able to build."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import openvino as ov

from ..cells.cell import Cell
from ..cells.recurrence import Recurrence
from ..cells.stack import Stack
from ..sequences.build import Results
from ..weight_formats import WeightFormat


class Group(NamedTuple):
    """Recurrences that the plan lets a target build as one."""

    directions: Sequence[Recurrence[ov.Output]]  # one; or forward and reverse, of one form, over one x, with no mask
    all_finals: bool = True  # whether a final state besides the first is used


class Target(Protocol):
    """Builds new nodes beside the model. It owns their layout, and changes nothing that exists."""

    @property
    def weight_format(self) -> WeightFormat: ...

    def storing(self, weight_format: WeightFormat) -> "Target":
        """The same target with another format."""

    def operation(self, family: type[Cell], *, one_step: bool) -> str | None:
        """What it makes of the family. A node of that kind that the model came with stays."""

    def check(self, recurrence: Recurrence[Any], *, all_finals: bool) -> None:
        """Raises Refusal for what it cannot express exactly."""

    def lower(self, group: Group) -> Sequence[Results]:
        """The results of each direction."""


@runtime_checkable
class Stacking(Protocol):
    """A target that takes its GRUs in stacks, and only the other cells in groups."""

    def lower_stack(self, stack: Stack) -> ov.Node:
        """One node with the stack's outputs."""
