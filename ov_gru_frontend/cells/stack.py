"""GRUs and the small layers around them, described as one unit that a target may build as one node."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import openvino as ov

from ..algebra.affine import Floats
from .recurrence import Recurrence


@dataclass(frozen=True, eq=False)
class Dense:
    """activation(x·Wᵀ + b)"""

    weights: Floats  # [units, I]
    bias: Floats
    activation: str = "linear"


class Blank(NamedTuple):
    """Its source, with zeros at masked steps."""

    mask: ov.Output


class Result(NamedTuple):
    layer: "Layer"
    is_final: bool = False  # a GRU's last state, rather than each step's

    @property
    def width(self) -> int:
        return self.layer.width

    @property
    def has_steps(self) -> bool:
        return self.layer.has_steps and not self.is_final


class Outside(NamedTuple):
    value: ov.Output
    width: int
    has_steps: bool  # [N, T, width] rather than [N, width]


Part = Result | Outside
# Sizes of a layer's sources, outside which a slice or a reshape that was left out would have done something.
Limits = frozenset[tuple[Literal["batch", "steps", "most_steps"], int]]


@dataclass(frozen=True, eq=False)
class Layer:
    operation: Recurrence[ov.Output] | Dense | Blank  # a recurrence's x stands for the sources
    sources: tuple[Part, ...]  # side by side
    limits: Limits = frozenset()
    has_steps: bool = field(init=False)

    @property
    def width(self) -> int:
        match self.operation:
            case Recurrence(cell=cell):
                return cell.hidden_size
            case Dense(bias=bias):
                return len(bias)
        return self.sources[0].width

    def __post_init__(self) -> None:
        object.__setattr__(self, "has_steps", self.sources[0].has_steps)

    @property
    def side_operands(self) -> list[ov.Output]:
        """Starts, masks and scores."""
        match self.operation:
            case Recurrence() as recurrence:
                return recurrence.operands()[1:]
            case Blank(mask):
                return [mask]
        return []


class Stack(NamedTuple):
    layers: Sequence[Layer]  # each after its sources
    outputs: Sequence[tuple[Result, ...]]  # each has its parts side by side
