"""Translates TensorFlow Lite's own sequence LSTM and RNN, whose states last from call to call.

A translator can add no port to the model. So each loop starts from zeros, until `take_variables` finds it in the part
of the model that was chosen.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino.frontend import NodeContext

from ...errors import Error
from ...graph.build import dimension, integers, size_of, time_first
from ...graph.scan import flipped, is_scan
from ..frontends import MADE_FROM
from ..source import OwnVariable
from .activations import ACTIVATIONS
from .cells import GateWeights, lstm, rnn
from .flatbuffer import TensorType
from .sequence_operators import STATE, SequenceOperator, Tensor


class _Direction(NamedTuple):
    """The places of its operands."""

    weights: range
    states: tuple[int, ...]
    auxiliary: Sequence[int] = ()  # the weights of a second input
    gains: Sequence[int] = (-1, -1, -1, -1)


class _Kind(NamedTuple):
    cell: Callable[..., ov.Node]
    directions: tuple[_Direction, ...]
    auxiliary: int = -1  # the place of a second input


KINDS = {
    "UNIDIRECTIONAL_SEQUENCE_RNN": _Kind(rnn, (_Direction(range(1, 4), (4,)),)),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _Kind(lstm, (_Direction(range(1, 18), (18, 19), gains=range(20, 24)),)),
    "BIDIRECTIONAL_SEQUENCE_RNN": _Kind(
        rnn, (_Direction(range(1, 4), (4,), [10]), _Direction(range(5, 8), (8,), [11])), auxiliary=9
    ),
    "BIDIRECTIONAL_SEQUENCE_LSTM": _Kind(
        lstm,
        (_Direction(range(1, 18), (35, 36), range(40, 44)), _Direction(range(18, 35), (37, 38), range(44, 48))),
        auxiliary=39,
    ),
}


def obstacle_in(operator: SequenceOperator) -> str | None:
    """Why it cannot be computed as the interpreter does."""
    tensors, subject = operator.operands, f"the recurrent layer {operator.name!r}"
    states = [tensors.get(place) for direction in KINDS[operator.kind].directions for place in direction.states]
    if operator.is_nested:
        return f"{subject} keeps its state inside a loop or a branch"
    if not all(state and state.name.startswith(STATE) for state in states):
        return f"{subject} does not keep its state in variable tensors"
    if tensors[0].type != TensorType.FLOAT32:
        return f"{subject} computes in integers, and rounds in ways that OpenVINO does not"
    if not all(map(_is_float_or_symmetric, tensors.values())):
        return f"{subject} has weights that are neither floats nor int8 with one scale"
    if operator.options.activation not in ACTIVATIONS:
        return f"{subject} has an unknown activation"
    if not operator.options.activation and KINDS[operator.kind].cell is lstm:
        return (
            f"{subject} is an LSTM with no activation, for which the interpreter reads memory that it has not written"
        )
    return None


def _is_float_or_symmetric(tensor: Tensor) -> bool:
    return tensor.type == TensorType.FLOAT32 or (tensor.type == TensorType.INT8 and tensor.has_only_a_scale)


def translate_sequence(operators: Sequence[SequenceOperator], node: NodeContext) -> list[ov.Output]:
    """The node has no name, so it is found by that of a state."""
    values = [node.get_input(place) for place in range(node.get_input_size())]
    names = {_root(value).get_friendly_name() for value in values if value.get_partial_shape() == ov.PartialShape([0])}
    operator = next((each for each in operators if names & {tensor.name for tensor in each.operands.values()}), None)
    obstacle = obstacle_in(operator) if operator else "a recurrent layer keeps no state in variable tensors"
    if obstacle or not operator:
        raise Error(f"{obstacle}. {MADE_FROM}")
    kind, options = KINDS[operator.kind], operator.options
    operands = {  # the frontend dequantises by a conversion
        place: ops.convert(values[place], "f32").output(0) if tensor.type == TensorType.INT8 else values[place]
        for place, tensor in operator.operands.items()
    }
    to_rows = time_first if options.time_major else lambda value: value
    runs = [to_rows(_run(operator, operands, direction, to_rows)) for direction in kind.directions]
    return list(ops.concat(runs, 2).outputs()) if options.merge_outputs else runs


def _run(
    operator: SequenceOperator,
    operands: dict[int, ov.Output],
    direction: _Direction,
    to_rows: Callable[[ov.Output], ov.Output],
) -> ov.Output:
    kind, name = KINDS[operator.kind], operator.name
    x, weights, is_backward = operands[0], _weights_of(direction, operands), direction is not kind.directions[0]
    if operands.keys() & direction.auxiliary:
        x = ops.concat([x, operands[kind.auxiliary]], 2).output(0)
    elif is_backward and (kind.cell is lstm or operator.options.time_major):
        # A second input without weights is this direction's own, but the interpreter's batch-major RNN ignores it.
        x = operands.get(kind.auxiliary, x)
    if len(kind.directions) == 2:
        name += "/backward" if is_backward else "/forward"

    # A state may be stored flat, and it fixes the batch.
    sizes = [math.prod(operator.operands[place].shape) for place in direction.states]
    batch = sizes[-1] // weights.bias[-1].get_shape()[0]
    x = to_rows(x)
    if not (rows := dimension(x, 0)).compatible(ov.Dimension(batch)):
        raise Error(f"the state of {name!r} is for a batch of {batch}, and its input has {rows}")
    if rows.is_dynamic:  # it fails for another batch, which a Reshape does not always do
        x = ops.broadcast(x, ops.concat([integers([batch]), size_of(x, 1), size_of(x, 2)], 0)).output(0)
    starts = [ops.constant(np.zeros(size, np.float32).reshape(batch, -1)).output(0) for size in sizes]
    loop = kind.cell(flipped(x) if is_backward else x, starts, weights, operator.options, name)
    return flipped(loop.output(0)) if is_backward else loop.output(0)


def _weights_of(direction: _Direction, operands: dict[int, ov.Output]) -> GateWeights:
    own: list[Any] = [*map(operands.get, direction.weights)]
    for gate, place in enumerate(direction.auxiliary):
        if place in operands:
            own[gate] = ops.concat([own[gate], operands[place]], 1).output(0)
    if len(direction.states) == 1:
        return GateWeights(own[:1], own[1:2], own[2:])
    peepholes = [own[8], own[9], None, own[10]]
    return GateWeights(own[:4], own[4:8], own[11:15], peepholes, [*map(operands.get, direction.gains)], *own[15:])


def _root(value: ov.Output) -> ov.Node:
    """A quantised tensor comes through other nodes."""
    node = value.get_node()
    return _root(node.input_value(0)) if node.get_input_size() else node


def take_variables(model: ov.Model) -> list[OwnVariable]:
    """Has each of their loops start from new parameters."""
    variables = []
    for loop in filter(is_scan, model.get_ordered_ops()):
        lasts = loop.outputs()[1:]
        for state, port, last in zip("hc", loop.inputs()[-len(lasts) :], lasts, strict=False):
            zeros, first = port.get_source_output(), ops.parameter(port.get_shape(), ov.Type.f32)
            port.replace_source_output(first.output(0))
            model.add_parameters([first])
            variables.append(OwnVariable(f"{loop.get_friendly_name()}/{state}", first, zeros, last))
    return variables
