"""A cell together with what it runs on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from .cell import Cell

Value = TypeVar("Value")  # a term while it is being found, and then a node's output
Other = TypeVar("Other")


@dataclass(frozen=True, eq=False)
class Recurrence(Generic[Value]):
    name: str
    cell: Cell
    x: Value  # [N, T, I]; T may be 0 at run time, and masked steps may hold NaN
    starts: tuple[Value | None, ...]  # [N, H] for each of the cell's states; None is zeros
    mask: Value | None = None  # boolean [N, T]; where it is false the states are held
    reverse: bool = False  # runs from the last step to the first; states stay aligned with x
    per_step: Mapping[str, Value] = field(default_factory=dict)  # laid out as x, under the family's names
    is_one_step: bool = False  # then x has no axis T, and the caller feeds the states
    is_projected: bool = False  # x has been multiplied by W already

    def __str__(self) -> str:
        return f"{self.cell.kind} {self.name!r}" + " in reverse" * self.reverse

    def operands(self) -> list[Value]:
        return [value for value in (self.x, *self.starts, self.mask, *self.per_step.values()) if value is not None]

    def on(self, operands: Iterable[Other]) -> "Recurrence[Other]":
        """The same, with these in the places of its own `operands`."""
        take = iter(operands).__next__
        x, starts = take(), tuple(None if start is None else take() for start in self.starts)
        mask = None if self.mask is None else take()
        per_step = {name: take() for name in self.per_step}
        return Recurrence(
            self.name, self.cell, x, starts, mask, self.reverse, per_step, self.is_one_step, self.is_projected
        )
