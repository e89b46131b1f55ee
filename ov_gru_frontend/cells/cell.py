"""What a GRU computes, apart from how it was spelled and from what it will become.

z  = f(x·Wzᵀ + h·Rzᵀ + bz)                       update gate
r  = f(x·Wrᵀ + h·Rrᵀ + br)                       reset gate
c  = g(x·Wcᵀ + (r * h)·Rcᵀ + bc)                 candidate, reset before the product
c  = g(x·Wcᵀ + r * (h·Rcᵀ + recurrent_bias) + bc)    or after it
h' = z * h + (1 - z) * c
"""

import enum
from dataclasses import dataclass

import openvino as ov

from ..algebra.affine import Floats


class Activation(enum.Enum):
    SIGMOID = "sigmoid"
    TANH = "tanh"
    RELU = "relu"
    HARD_SIGMOID = "hard_sigmoid"  # clip(0.2·x + 0.5, 0, 1); any other slope is folded into the weights
    LINEAR = "linear"


@dataclass(frozen=True, eq=False)
class Gate:
    input_weights: Floats  # [H, I]
    recurrent_weights: Floats  # [H, H]
    bias: Floats  # [H]


@dataclass(frozen=True, eq=False)
class Cell:
    update: Gate
    reset: Gate
    candidate: Gate
    recurrent_bias: Floats | None  # [H] where the reset gate applies after the product, else None
    gate_activation: Activation
    candidate_activation: Activation

    @property
    def gates(self) -> tuple[Gate, Gate, Gate]:
        return self.update, self.reset, self.candidate

    @property
    def reset_after(self) -> bool:
        return self.recurrent_bias is not None

    @property
    def input_size(self) -> int:
        return int(self.update.input_weights.shape[1])

    @property
    def hidden_size(self) -> int:
        return len(self.update.bias)


@dataclass(frozen=True, eq=False)
class Recurrence:
    """A cell run over a sequence."""

    name: str
    cell: Cell
    x: ov.Output  # [N, T, I]; T may be 0 at run time, and masked steps may hold NaN
    initial_state: ov.Output | None  # [N, H]; None is zeros
    mask: ov.Output | None  # boolean [N, T]; where it is false the state is held
    reverse: bool  # runs from the last step to the first; states stay aligned with x
