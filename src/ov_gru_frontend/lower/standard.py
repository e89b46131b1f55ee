"""The standard target: GRUSequence and GRUCell, which any OpenVINO runs without the plugin.

GRUSequence's own `sequence_lengths` is of no use for masks. Under dynamic shapes the CPU device ignores it, under
static ones it leaves the native primitive, and a length of 0 loses the initial state. So lengths are always full,
and a mask becomes one more input column that drives the update gate to exactly 1, which holds the state.
"""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..description import Activation, Cell, Floats, Recurrence
from ..errors import Refusal
from ..graph.build import dimension, integers, scalar_like, squeeze, unsqueeze
from .target import States
from .weights import constants

# Both the column and its weight. The product outweighs any state, and each factor survives f16 compression.
HOLD = 32768.0
ACTIVATIONS = {Activation.SIGMOID, Activation.TANH, Activation.RELU}
_KERNEL_HINT = 'target="kernel" (--target kernel) runs it'


class StandardTarget:
    keeps_sequences = True

    def check(self, cell: Cell, *, masked: bool) -> None:
        for activation in (cell.gate_activation, cell.candidate_activation):
            if activation not in ACTIVATIONS:
                raise Refusal(f"it is a GRU, but GRUSequence has no {activation.value} activation; {_KERNEL_HINT}")
        if masked and cell.gate_activation is Activation.RELU:
            raise Refusal(f"it is a GRU, but GRUSequence cannot hold a masked state with relu gates; {_KERNEL_HINT}")

    def sequence(self, recurrence: Recurrence) -> States:
        cell, x = recurrence.cell, recurrence.x
        batch, steps = _size(x, 0), _size(x, 1)
        if recurrence.mask is not None:
            x = _with_hold_column(x, recurrence.mask)
        if recurrence.initial_state is None:
            initial = ops.broadcast(scalar_like(0, x), ops.concat([batch, integers([1, cell.hidden_size])], 0))
        else:
            initial = unsqueeze(recurrence.initial_state, 1)
        node = ops.gru_sequence(
            x,
            initial,
            ops.broadcast(_size(x, 1), batch),  # the CPU device takes only this exact spelling for full lengths
            *constants(cell, _for_sequence if recurrence.mask is None else _for_masked_sequence, x),
            cell.hidden_size,
            "reverse" if recurrence.reverse else "forward",
            activations=_activations(cell),
            linear_before_reset=cell.reset_after,
        )
        final = squeeze(node.output(1), 1)
        if dimension(x, 1).get_min_length() == 0:  # with no steps the CPU device leaves the final state unwritten
            start = scalar_like(0, x) if recurrence.initial_state is None else recurrence.initial_state
            final = ops.select(ops.greater(steps, integers(0)), final, start).output(0)
        return States(node, squeeze(node.output(0), 1), final)

    def step(self, cell: Cell, x: ov.Output, state: ov.Output) -> States:
        node = ops.gru_cell(
            x,
            state,
            *constants(cell, _for_cell, x),
            cell.hidden_size,
            activations=_activations(cell),
            linear_before_reset=cell.reset_after,
        )
        return States(node, unsqueeze(node.output(0), 1), node.output(0))


def _size(x: ov.Output, axis: int) -> ov.Node:
    return ops.gather(ops.shape_of(x), integers([axis]), integers(0))


def _for_cell(cell: Cell) -> list[Floats]:
    """W, R and B in OpenVINO's gate order, which is the description's."""
    biases = [gate.bias for gate in cell.gates]
    if cell.recurrent_bias is not None:
        biases.append(cell.recurrent_bias)
    return [
        np.concatenate([gate.input_weights for gate in cell.gates]),
        np.concatenate([gate.recurrent_weights for gate in cell.gates]),
        np.concatenate(biases),
    ]


def _for_sequence(cell: Cell) -> list[Floats]:
    return [weights[np.newaxis] for weights in _for_cell(cell)]


def _for_masked_sequence(cell: Cell) -> list[Floats]:
    w, r, b = _for_sequence(cell)
    column = np.zeros((1, 3 * cell.hidden_size, 1), np.float32)
    column[:, : cell.hidden_size] = HOLD
    return [np.concatenate([w, column], 2), r, b]


def _with_hold_column(x: ov.Output, mask: ov.Output) -> ov.Output:
    keep, zero = unsqueeze(mask, 2), scalar_like(0, x)
    # Padding may hold NaN, which no weight would cancel.
    return ops.concat([ops.select(keep, x, zero), ops.select(keep, zero, scalar_like(HOLD, x))], 2).output(0)


def _activations(cell: Cell) -> list[str]:
    return [cell.gate_activation.value, cell.candidate_activation.value]
