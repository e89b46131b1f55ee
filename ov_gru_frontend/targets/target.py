"""What a target must tell of the recurrences that it builds."""

from abc import ABC, abstractmethod
from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from ..cells.cell import Cell
from ..cells.recurrence import Recurrence
from ..weight_formats import UNROUNDED, WeightFormat

KERNEL_RUNS_IT = 'target="kernel" (--target kernel) runs it'


@dataclass(frozen=True)
class Target(ABC):
    """Builds new nodes beside the model. It owns their layout, and changes nothing that exists."""

    weight_format: WeightFormat = UNROUNDED
    scan_operation: ClassVar[str | None] = None  # what it makes of a loop that is no known cell's

    def storing(self, weight_format: WeightFormat) -> Self:
        return replace(self, weight_format=weight_format)

    @abstractmethod
    def operation(self, family: type[Cell], *, one_step: bool) -> str | None:
        """What it makes of the family. A node of that kind that the model came with stays."""

    @abstractmethod
    def check(self, recurrence: Recurrence[Any], *, all_finals: bool, all_steps: bool = False) -> None:
        """Raises Refusal for what it cannot express exactly, where all states are used at the end or at every step."""

    @abstractmethod
    def gains_on(self, kind: str, activations: Set[str]) -> bool:
        """Whether such a cell is faster fused than as unrolled steps."""
