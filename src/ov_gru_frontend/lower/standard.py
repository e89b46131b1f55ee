"""The standard target: GRUSequence and GRUCell, which any OpenVINO runs without the plugin.

GRUSequence's own `sequence_lengths` is of no use for masks. Under dynamic shapes the CPU device ignores it, under
static ones it leaves the native primitive, and a length of 0 loses the initial state. So lengths are always full,
and live_steps.py does the masking.
"""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..description import Activation, Cell, Floats, Recurrence
from ..errors import Refusal
from ..graph.build import dimension, integers, scalar_like, squeeze, unsqueeze
from .live_steps import LiveSteps
from .target import States
from .weights import constants

ACTIVATIONS = {Activation.SIGMOID, Activation.TANH, Activation.RELU}
_KERNEL_HINT = 'target="kernel" (--target kernel) runs it'


class StandardTarget:
    keeps_sequences = True

    def check(self, cell: Cell) -> None:
        for activation in (cell.gate_activation, cell.candidate_activation):
            if activation not in ACTIVATIONS:
                raise Refusal(f"it is a GRU, but GRUSequence has no {activation.value} activation; {_KERNEL_HINT}")

    def sequence(self, recurrence: Recurrence) -> States:
        x = recurrence.x
        if recurrence.initial_state is None:
            shape = ops.concat([_size(x, 0), integers([1, recurrence.cell.hidden_size])], 0)
            initial = ops.broadcast(scalar_like(0, x), shape).output(0)
        else:
            initial = unsqueeze(recurrence.initial_state, 1)
        if recurrence.mask is not None:
            live = LiveSteps(unsqueeze(recurrence.mask, 2), reverse=recurrence.reverse)
            node, run = _run(recurrence, live.gathered(x), initial)
            return States(node, *live.states(initial, run))
        node, run = _run(recurrence, x, initial)
        final = squeeze(node.output(1), 1)
        if dimension(x, 1).get_min_length() == 0:  # with no steps the CPU device leaves the final state unwritten
            start = scalar_like(0, x) if recurrence.initial_state is None else recurrence.initial_state
            final = ops.select(ops.greater(_size(x, 1), integers(0)), final, start).output(0)
        return States(node, run, final)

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


def _run(recurrence: Recurrence, x: ov.Output, initial: ov.Output) -> tuple[ov.Node, ov.Output]:
    """The GRUSequence, and its state after each step."""
    cell, steps = recurrence.cell, _size(x, 1)
    needs_a_step = _fails_without_steps(cell, dimension(x, 1))
    if needs_a_step:
        missing = ops.convert(ops.equal(steps, integers(0)), "i64")
        filler = ops.broadcast(scalar_like(0, x), ops.concat([_size(x, 0), missing, integers([cell.input_size])], 0))
        x = ops.concat([x, filler], 1).output(0)
    node = ops.gru_sequence(
        x,
        initial,
        ops.broadcast(_size(x, 1), _size(x, 0)),  # the CPU device takes only this exact spelling for full lengths
        *constants(cell, _for_sequence, x),
        cell.hidden_size,
        "reverse" if recurrence.reverse else "forward",
        activations=_activations(cell),
        linear_before_reset=cell.reset_after,
    )
    run = squeeze(node.output(0), 1)
    return node, ops.slice(run, integers([0]), steps, integers([1]), integers([1])).output(0) if needs_a_step else run


def _fails_without_steps(cell: Cell, steps: ov.Dimension) -> bool:
    """The CPU device's native primitive takes a dynamic 0, but not a static one. Its loop takes neither."""
    is_native = (cell.gate_activation, cell.candidate_activation) == (Activation.SIGMOID, Activation.TANH)
    return bool(steps.get_max_length() == 0 if is_native else steps.get_min_length() == 0)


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


def _activations(cell: Cell) -> list[str]:
    return [cell.gate_activation.value, cell.candidate_activation.value]
