"""Builds a GRUSequence, an LSTMSequence or an RNNSequence, with every work-around that the CPU device needs.

Their own `sequence_lengths` is of no use for masks. Under dynamic shapes the device ignores it, under static ones it
leaves the native primitive, and a length of 0 loses the initial state. So lengths are always full, and live_steps.py
does the masking.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.build import dimension, integers, scalar_like, size_of, squeeze, unsqueeze, up_to, zeros_for
from ..openvino_glue.nodes import create_node
from .live_steps import LiveSteps

Starts = Sequence[ov.Output | None]  # [N, H] for each state of the cell; None is zeros
ACTIVATIONS = frozenset({"sigmoid", "tanh", "relu"})  # all that OpenVINO specifies for these operations
HOLD = 16384.0  # saturates a sigmoid whatever a bounded state adds to it, and is exact in f16 and bf16
_ON_THE_PRIMITIVE = {"GRUSequence": ["sigmoid", "tanh"], "LSTMSequence": ["sigmoid", "tanh", "tanh"]}


@dataclass(frozen=True)
class SequenceOperation:
    """All that defines a sequence operation, but for its data and its direction."""

    operation: str
    attributes: Mapping[str, Any]
    weights: Sequence[ov.Output]  # W, R and B, with the directions on the first axis

    @property
    def hidden_size(self) -> int:
        return int(self.attributes["hidden_size"])

    @property
    def is_native(self) -> bool:
        """Otherwise the CPU device runs it as a loop."""
        activations = list(self.attributes["activations"])
        return not self.attributes.get("clip") and activations == _ON_THE_PRIMITIVE.get(self.operation, activations)

    def halves(self) -> list["SequenceOperation"]:
        """The two directions of a bidirectional layer."""
        parts = (ops.variadic_split(weights, integers(0), integers([1, 1])).outputs() for weights in self.weights)
        return [replace(self, weights=own) for own in zip(*parts, strict=True)]


def is_native(node: ov.Node) -> bool:
    return SequenceOperation(node.get_type_name(), node.get_attributes(), ()).is_native


def can_hold(attributes: Mapping[str, Any]) -> bool:
    """Whether a large input makes an LSTM keep its c: the gates can saturate, and h is too small to stop them."""
    gates, _, output = attributes["activations"][:3]  # a second direction may repeat them
    return not attributes.get("clip") and gates == "sigmoid" and output in ("sigmoid", "tanh")


class Results(NamedTuple):
    """Of one direction."""

    node: ov.Node  # the one that does the recurrence
    every_step: ov.Output  # [N, T, H]; a masked step repeats the state before it
    finals: Sequence[ov.Output]  # [N, H] for each state; the initial one where there are no steps


def one_way(layer: SequenceOperation, x: ov.Output, starts: Starts, *, reverse: bool) -> Results:
    return _whole(layer, x, [starts], "reverse" if reverse else "forward")[0]


def both_ways(layer: SequenceOperation, x: ov.Output, forward: Starts, backward: Starts) -> list[Results]:
    return _whole(layer, x, [forward, backward], "bidirectional")


def masked(
    layer: SequenceOperation, x: ov.Output, starts: Starts, mask: ov.Output, *, reverse: bool, holding: bool
) -> Results:
    """`mask` is boolean [N, T]. An LSTM's c is among the finals only if `holding`, for which see `can_hold`."""
    live, initial = LiveSteps(mask, reverse=reverse), _initial(layer, x, [starts])
    layer, x = _holding(layer, x, live) if holding else (layer, live.gathered(x))
    (run,) = _run(layer, x, initial, "reverse" if reverse else "forward")
    every_step, final = live.states(initial[0], run.every_step)
    held = [live.or_initial(run.finals[1], initial[1])] if holding else []
    return Results(run.node, every_step, [final, *held])


def _holding(layer: SequenceOperation, x: ov.Output, live: LiveSteps) -> tuple[SequenceOperation, ov.Output]:
    """No output has each step's c to look up. So one more input makes spare steps keep it: f = 1 and i = 0."""
    w, r, b = layer.weights
    column = np.repeat([HOLD, -HOLD, 0, 0], layer.hidden_size).reshape(1, -1, 1)
    w = ops.concat([w, ops.constant(column, w.get_element_type())], 2).output(0)
    one = integers([1])

    def block(fill: float, steps: ov.Output, width: ov.Output) -> ov.Node:
        return ops.broadcast(scalar_like(fill, x), ops.concat([size_of(x, 0), steps, width], 0))

    unflagged = ops.concat([x, block(0, size_of(x, 1), one)], 2).output(0)
    spare = ops.concat([block(0, one, size_of(x, 2)), block(1, one, one)], 2).output(0)
    return replace(layer, weights=(w, r, b)), live.gathered(unflagged, spare)


def _whole(layer: SequenceOperation, x: ov.Output, starts: Sequence[Starts], direction: str) -> list[Results]:
    runs = _run(layer, x, _initial(layer, x, starts), direction)
    if not _may_be_empty(x, 1):
        return runs
    has_steps = ops.greater(size_of(x, 1), integers(0))  # with none, the device leaves the final states unwritten

    def guarded(final: ov.Output, start: ov.Output | None) -> ov.Output:
        return ops.select(has_steps, final, scalar_like(0, x) if start is None else start).output(0)

    return [run._replace(finals=[*map(guarded, run.finals, own)]) for run, own in zip(runs, starts, strict=True)]


def _may_be_empty(x: ov.Output, axis: int) -> bool:
    """A lower bound proves nothing: OpenVINO gives a convolution's result one of 1, whatever its input."""
    size = dimension(x, axis)
    return bool(size.is_dynamic or size == 0)


def _initial(layer: SequenceOperation, x: ov.Output, starts: Sequence[Starts]) -> list[ov.Output]:
    """[N, D, H] for each state."""

    def joined(directions: Starts) -> ov.Output:
        if all(start is None for start in directions):
            return zeros_for(x, len(directions), layer.hidden_size)
        parts = [zeros_for(x, 1, layer.hidden_size) if start is None else unsqueeze(start, 1) for start in directions]
        return parts[0] if len(parts) == 1 else ops.concat(parts, 1).output(0)

    return [joined(directions) for directions in zip(*starts, strict=True)]


def _run(layer: SequenceOperation, x: ov.Output, initial: Sequence[ov.Output], direction: str) -> list[Results]:
    """With any final states where there are no steps."""
    # The native primitive copes with no steps or no rows. The device's loop for other cells does not.
    sizes = {axis: size_of(x, axis) for axis in (0, 1) if not layer.is_native and _may_be_empty(x, axis)}
    x, initial = _filled(x, list(sizes)), [_filled(state, [0] if 0 in sizes else []) for state in initial]
    attributes = {**layer.attributes, "direction": direction}
    node = create_node(layer.operation, [x, *initial, full_lengths(x), *layer.weights], attributes)

    def cut(output: ov.Output, axes: Sequence[int]) -> ov.Output:
        for axis in (axis for axis in axes if axis in sizes):
            output = up_to(output, sizes[axis], axis)
        return output

    by_direction = zip(*(directions_of(output, direction) for output in node.outputs()), strict=True)
    return [Results(node, cut(steps, (0, 1)), [cut(end, (0,)) for end in ends]) for steps, *ends in by_direction]


def full_lengths(x: ov.Output) -> ov.Output:
    """The device takes only this exact spelling for them."""
    return ops.broadcast(size_of(x, 1), size_of(x, 0)).output(0)


def directions_of(value: ov.Output, direction: str) -> list[ov.Output]:
    """Takes apart the second axis, which a sequence operation has for its directions."""
    if direction != "bidirectional":
        return [squeeze(value, 1)]
    # The GPU device would split it in place, and a Select would then read the wrong rows.
    return [ops.gather(value, integers(half), integers(1)).output(0) for half in (0, 1)]


def _filled(x: ov.Output, axes: Sequence[int]) -> ov.Output:
    """With one position of zeros along those of the axes that are empty."""
    for axis in axes:
        missing = ops.convert(ops.equal(size_of(x, axis), integers(0)), "i64")
        shape = ops.concat([missing if place == axis else size_of(x, place) for place in range(3)], 0)
        x = ops.concat([x, ops.broadcast(scalar_like(0, x), shape)], axis).output(0)
    return x
