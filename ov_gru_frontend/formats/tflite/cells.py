"""The cells of TensorFlow Lite's own sequence operators, as loops over a sequence [N, T, I].

The input is weighed before the loop, for all steps at once. Fusion sees through that, and a loop that stays is faster.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import openvino as ov
import openvino.opset13 as ops

from ...graph.build import integers, scalar_like
from ...graph.scan import Inside, scan
from .activations import ACTIVATIONS
from .sequence_operators import SequenceOptions

_EPSILON = 1e-8  # of the layer normalisation


class GateWeights(NamedTuple):
    """The first five have one item for each gate, which for an LSTM are i, f, g and o. An absent one is None."""

    input: Sequence[Any]
    recurrent: Sequence[Any]
    bias: Sequence[Any]
    peephole: Sequence[Any] = ()
    gain: Sequence[Any] = ()  # of the layer normalisation
    projection: Any = None
    projection_bias: Any = None


def rnn(
    x: ov.Output, starts: Sequence[ov.Output], weights: GateWeights, options: SequenceOptions, name: str
) -> ov.Node:
    def step(frames: list[ov.Node], states: list[ov.Node], inside: Inside) -> list[ov.Node]:
        return [ACTIVATIONS[options.activation](frames[0] + _weighed(states[0], inside(weights.recurrent[0])))]

    return scan(step, [ops.add(_weighed(x, weights.input[0]), weights.bias[0]).output(0)], starts, name)


def lstm(
    x: ov.Output, starts: Sequence[ov.Output], weights: GateWeights, options: SequenceOptions, name: str
) -> ov.Node:
    """Without weights of its own, the input gate is 1 - f. Where the gates are normalised, their bias comes after."""
    gates = range(1 if weights.input[0] is None else 0, 4)
    is_normalised, squash = weights.gain[1] is not None, ACTIVATIONS[options.activation]

    def joined(parts: Sequence[Any]) -> ov.Output:
        return ops.concat([parts[gate] for gate in gates], 0).output(0)

    def step(frames: list[ov.Node], states: list[ov.Node], inside: Inside) -> list[ov.Node]:
        h, c = states
        recurrent = inside(joined([part and _as_matrix(part) for part in weights.recurrent]))
        parts = ops.split(frames[0] + _weighed(h, recurrent), integers(1), len(gates)).outputs()

        def argument(gate: int, memory: ov.Node) -> Any:
            total = parts[gates.index(gate)]
            if peephole := weights.peephole[gate]:
                total = ops.add(total, memory * inside(peephole))
            if is_normalised:
                normal = ops.mvn(total, integers([1]), True, _EPSILON, "inside_sqrt")
                total = normal * inside(weights.gain[gate]) + inside(weights.bias[gate])
            return total

        f = ops.sigmoid(argument(1, c))
        i = ops.sigmoid(argument(0, c)) if 0 in gates else ops.subtract(scalar_like(1, x), f)
        c = _clipped(f * c + ops.multiply(i, squash(argument(2, c))), options.cell_clip)
        h = ops.multiply(ops.sigmoid(argument(3, c)), squash(c))
        if weights.projection:
            h = _weighed(h, inside(weights.projection))
            h = _clipped(h + inside(weights.projection_bias) if weights.projection_bias else h, options.projection_clip)
        return [h, c]

    frames = _weighed(x, joined(weights.input))
    return scan(step, [(frames if is_normalised else ops.add(frames, joined(weights.bias))).output(0)], starts, name)


def _weighed(value: ov.Node | ov.Output, matrix: ov.Node | ov.Output) -> ov.Node:
    return ops.matmul(value, matrix, False, True)


def _as_matrix(recurrent: ov.Output) -> ov.Output:
    """A diagonal one is stored as a vector."""
    shape = recurrent.get_shape()
    if len(shape) == 2:
        return recurrent
    return ops.multiply(ops.eye(integers(shape[0]), integers(shape[0]), integers(0), "f32"), recurrent).output(0)


def _clipped(value: ov.Node, limit: float) -> ov.Node:
    return ops.clamp(value, -limit, limit) if limit > 0 else value
