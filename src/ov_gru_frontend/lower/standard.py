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
from .weights import constant_like, pack

# Both the column and its weight. The product outweighs any state, and each factor survives f16 compression.
HOLD = 32768.0
ACTIVATIONS = {Activation.SIGMOID, Activation.TANH, Activation.RELU}
_KERNEL_HINT = 'target="kernel" (--target kernel) runs it'


class StandardTarget:
    def check(self, cell: Cell, *, masked: bool) -> None:
        for activation in (cell.gate_activation, cell.candidate_activation):
            if activation not in ACTIVATIONS:
                raise Refusal(f"it is a GRU, but GRUSequence has no {activation.value} activation; {_KERNEL_HINT}")
        if masked and cell.gate_activation is Activation.RELU:
            raise Refusal(f"it is a GRU, but GRUSequence cannot hold a masked state with relu gates; {_KERNEL_HINT}")

    def sequence(self, recurrence: Recurrence) -> States:
        cell, x = recurrence.cell, recurrence.x
        w, r, b = pack(cell)
        if recurrence.mask is not None:
            x, w = _with_hold_column(x, w, recurrence.mask)
        shape = ops.shape_of(x)
        batch, steps = ops.gather(shape, integers([0]), integers(0)), ops.gather(shape, integers([1]), integers(0))
        if recurrence.initial_state is None:
            initial = ops.broadcast(scalar_like(0, x), ops.concat([batch, integers([1, cell.hidden_size])], 0))
        else:
            initial = unsqueeze(recurrence.initial_state, 1)
        node = ops.gru_sequence(
            x,
            initial,
            ops.broadcast(steps, batch),  # the CPU device takes only this exact spelling for full lengths
            *(constant_like(weights[np.newaxis], x) for weights in (w, r, b)),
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
            *(constant_like(weights, x) for weights in pack(cell)),
            cell.hidden_size,
            activations=_activations(cell),
            linear_before_reset=cell.reset_after,
        )
        return States(node, unsqueeze(node.output(0), 1), node.output(0))


def _with_hold_column(x: ov.Output, w: Floats, mask: ov.Output) -> tuple[ov.Output, Floats]:
    keep, zero = unsqueeze(mask, 2), scalar_like(0, x)
    # Padding may hold NaN, which no weight would cancel.
    columns = [ops.select(keep, x, zero), ops.select(keep, zero, scalar_like(HOLD, x))]
    weights = np.zeros((len(w), 1), np.float32)
    weights[: len(w) // 3] = HOLD
    return ops.concat(columns, 2).output(0), np.hstack([w, weights])


def _activations(cell: Cell) -> list[str]:
    return [cell.gate_activation.value, cell.candidate_activation.value]
