"""What a cell computes, apart from how it was spelled and from what it will become. Each family is a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import openvino as ov

from ..algebra.activations import Activation
from ..algebra.affine import Affine, Floats
from ..algebra.atoms import Input, State
from ..errors import Refusal
from ..terms.rules import Attributes
from ..terms.term import Term


class Gate(NamedTuple):
    """x·Wᵀ + h·Rᵀ + b"""

    input_weights: Floats  # [H, I]
    recurrent_weights: Floats  # [H, H]
    bias: Floats  # [H]


class Match(NamedTuple):
    cell: "Cell"
    x: tuple[Input, ...]  # side by side
    per_step: tuple[Input, ...] = ()  # as the family names them


class Transition(NamedTuple):
    """A step's states, in the family's order."""

    new: tuple[Term, ...]
    old: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Cell(ABC):
    gates: tuple[Gate, ...]  # in OpenVINO's order, as are the activations
    activations: tuple[Activation, ...]

    kind: ClassVar[str]  # as reports have it
    noun: ClassVar[str]  # as reasons have it
    layer: ClassVar[str]  # as the kernel has it
    activation_count: ClassVar[int]
    is_gru: ClassVar[bool] = False
    states: ClassVar[tuple[str, ...]] = ("h",)  # the gates read the first, which is also each step's output
    per_step: ClassVar[tuple[str, ...]] = ()  # operands besides x
    sequence_operation: ClassVar[str | None] = None
    cell_operation: ClassVar[str | None] = None
    is_known_by_one_step: ClassVar[bool] = True  # rather than looking like any other layer

    @classmethod
    @abstractmethod
    def match(cls, new: Sequence[Affine], old: Sequence[State]) -> Match | None:
        """From the forms of the new states. None for another family; raises Refusal for a near miss."""

    @classmethod
    @abstractmethod
    def guess_states(cls, output: Term) -> Iterator[Transition]:
        """In an unrolled graph, what the states may be if `output` is the new value of the first. Best first."""

    @classmethod
    @abstractmethod
    def spell_out(cls, args: Sequence[Term], attrs: Attributes) -> Term | list[Term] | None:
        """The rule that reads `cell_operation` as terms, so that nothing else needs to know it."""

    @classmethod
    def unpacked(cls, w: Floats, r: Floats, b: Floats, activations: tuple[Activation, ...]) -> Self:
        """The inverse of `packed`."""
        count = len(r) // r.shape[1]
        return cls(tuple(map(Gate, *(np.split(array, count) for array in (w, r, b)))), activations)

    def packed(self) -> list[Floats]:
        """W, R and B of OpenVINO's operations."""
        return [np.concatenate(arrays) for arrays in zip(*self.gates, strict=True)]

    def attributes(self) -> dict[str, Any]:
        """Those of OpenVINO's operations."""
        return {"hidden_size": self.hidden_size, "activations": [activation.value for activation in self.activations]}

    @property
    def peculiarity(self) -> str | None:
        """What it does that `packed` and `attributes` leave out."""
        return None

    def settings(self) -> dict[str, object]:
        """Those of the kernel's layer that are the family's own."""
        return {}

    def tensors(self) -> dict[str, Floats]:
        """Those of the kernel's layer."""
        return dict(zip("WRB", Cell.packed(self), strict=True))

    def as_operand(self, per_step: ov.Output) -> ov.Output:
        """As the kernel's layer takes it."""
        return per_step

    def equals(self, other: "Cell") -> bool:
        def same(a: Any, b: Any) -> bool:
            return len(a) == len(b) and all(map(same, a, b)) if isinstance(a, tuple) else np.array_equal(a, b)

        names = (field.name for field in fields(self))
        return type(self) is type(other) and all(same(getattr(self, name), getattr(other, name)) for name in names)

    @property
    def input_size(self) -> int:
        return int(self.gates[0].input_weights.shape[1])

    @property
    def hidden_size(self) -> int:
        return len(self.gates[0].bias)


def read_gates(arguments: Sequence[Affine], state: State) -> tuple[tuple[Gate, ...], tuple[Input, ...]]:
    """The weights behind the arguments of a cell's activations, and the parts of x."""
    atoms = dict.fromkeys(atom for argument in arguments for atom in argument.blocks if atom is not state)
    inputs = tuple(atom for atom in atoms if isinstance(atom, Input))
    if len(inputs) < len(atoms):
        raise Refusal("what an activation takes is not an affine function of the input and the state")
    if not inputs:
        raise Refusal("the cell has no input but its own state")
    gates = tuple(
        Gate(np.hstack([argument.matrix(atom) for atom in inputs]), argument.matrix(state), argument.bias)
        for argument in arguments
    )
    if not all(np.isfinite(array).all() for gate in gates for array in gate):
        raise Refusal("the weights hold NaN or infinity")
    return gates, inputs
