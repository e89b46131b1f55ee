"""A layer of the kernel, and a program of them. docs/operations.md specifies each kind's settings and tensors."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import openvino as ov

from ..algebra.affine import Floats
from ..terms.lift import Lifter
from ..terms.term import Term


class Weights(Protocol):
    """Layers that are given the same object share its memory."""

    def tensors(self) -> Mapping[str, Floats]:
        """By name. Those with two axes take the weight format."""


class Result(NamedTuple):
    layer: "Layer"
    name: str = "y"
    is_final: bool = False  # it has no axis of time, whatever the layer's sources have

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
    is_mask: bool = False  # boolean [N, T]


Part = Result | Outside
# Sizes of a layer's sources, outside which a slice or a reshape that was left out would have done something.
Limits = frozenset[tuple[Literal["batch", "steps", "most_steps"], int]]


@dataclass(frozen=True, eq=False)
class Layer:
    kind: str
    width: int  # of its results
    sources: tuple[Part, ...]  # side by side
    limits: Limits = frozenset()
    settings: Mapping[str, object] = field(default_factory=dict)
    operands: Mapping[str, Outside] = field(default_factory=dict)  # besides the sources
    weights: Weights | None = None
    recurrence: str | None = None  # its name, if it is one
    has_steps: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "has_steps", self.sources[0].has_steps)


class Program(NamedTuple):
    layers: Sequence[Layer]  # each after its sources
    outputs: Sequence[tuple[Result, ...]]  # each has its parts side by side


class Reading(NamedTuple):
    """What a term is, to the layer that reads it."""

    parts: tuple[Part, ...]  # side by side
    limits: Limits = frozenset()

    @property
    def only_layer(self) -> Layer | None:
        part, *others = self.parts
        return part.layer if isinstance(part, Result) and part.name == "y" and not (others or self.limits) else None


class Surroundings(NamedTuple):
    """What a kind of layer may use to read a term."""

    operand: Callable[[Term], Reading | None]  # for one with the same rows, however they are laid out
    aligned: Callable[[Term], Reading | None]  # for one with the term's own axes, if there is a layout
    layout: Sequence[int | None] | None  # that puts [N, T] on the term's own axes, if it has those
    lift: Lifter
    shared: dict[Hashable, Weights]  # so that all steps of an unrolled layer have one object


def has_shape_of(operand: Term, term: Term) -> bool:
    """So that nothing has broadcast it."""
    return operand.rank == term.rank and operand.static_shape == term.static_shape
