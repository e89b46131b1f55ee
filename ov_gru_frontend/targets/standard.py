"""The standard target: GRUSequence and GRUCell, which any OpenVINO runs without the plugin.

GRUSequence's own `sequence_lengths` is of no use for masks. Under dynamic shapes the CPU device ignores it, under
static ones it leaves the native primitive, and a length of 0 loses the initial state. So lengths are always full,
and live_steps.py does the masking.
"""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..algebra.affine import Floats
from ..cells.cell import Activation, Cell, Recurrence
from ..errors import Refusal
from ..graph.build import dimension, integers, scalar_like, squeeze, unsqueeze
from ..sequences.live_steps import LiveSteps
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
            live = LiveSteps(recurrence.mask, reverse=recurrence.reverse)
            node, run, _ = _run(recurrence, live.gathered(x), initial)
            return States(node, *live.states(initial, run))
        node, run, final = _run(recurrence, x, initial)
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


def _run(recurrence: Recurrence, x: ov.Output, initial: ov.Output) -> States:
    """With no regard to the mask, and with any final state where there are no steps."""
    cell, empty_axes = recurrence.cell, _axes_that_must_not_be_empty(recurrence.cell, x)
    sizes = {axis: _size(x, axis) for axis in empty_axes}
    x, initial = _filled(x, empty_axes), _filled(initial, [axis for axis in empty_axes if axis == 0])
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
    every_step, final = (squeeze(output, 1) for output in node.outputs())
    for axis, size in sizes.items():
        bounds = integers([0]), size, integers([1]), integers([axis])
        every_step, final = (
            ops.slice(every_step, *bounds).output(0),
            final if axis else ops.slice(final, *bounds).output(0),
        )
    return States(node, every_step, final)


def _axes_that_must_not_be_empty(cell: Cell, x: ov.Output) -> list[int]:
    """The CPU device's native primitive copes with no steps or no rows. Its loop for other cells does not."""
    if (cell.gate_activation, cell.candidate_activation) == (Activation.SIGMOID, Activation.TANH):
        return []
    return [axis for axis in (0, 1) if dimension(x, axis).get_min_length() == 0]


def _filled(x: ov.Output, axes: list[int]) -> ov.Output:
    """With one position of zeros along those of the axes that are empty."""
    for axis in axes:
        missing = ops.convert(ops.equal(_size(x, axis), integers(0)), "i64")
        shape = ops.concat([missing if place == axis else _size(x, place) for place in range(3)], 0)
        x = ops.concat([x, ops.broadcast(scalar_like(0, x), shape)], axis).output(0)
    return x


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
