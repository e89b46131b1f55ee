"""`stateful=True`: every forward GRU begins where it ended in the call before."""

import dataclasses
from collections.abc import Iterator

import openvino as ov
import openvino.opset13 as ops

from ..analysis.sequence_nodes import read_mask, read_sequence
from ..cells.cell import Cell, Recurrence
from ..errors import Error
from ..fusion.pipeline import fuse_with
from ..fusion.sequence_nodes import replace_sequence
from ..graph.bodies import nodes_of_kind
from ..graph.build import dimension, integers, scalar_like
from ..graph.kinds import LOOPS
from ..graph.names import loop_name, plain_name
from ..graph.uses import leaving_no_garbage, users_of
from ..graph.walk import post_order
from ..report import Report
from ..sequences.lengths import has_real_lengths
from ..targets.standard import StandardTarget
from ..targets.target import States, Target
from ..terms.lift import Lifter
from ..terms.pool import term_pool
from .variables import STREAM_PREFIX, State, is_state

_SEQUENCES = {"GRUSequence": 1, "RNNSequence": 1, "LSTMSequence": 2}  # and how many states each has
_LAYOUT_OPS = {"Transpose", "Squeeze", "Unsqueeze", "Reshape", "Convert", "Select", "Concat"}


@leaving_no_garbage()
def fuse_for_streaming(model: ov.Model, target: Target) -> Report:
    """Raises Error unless every recurrence ends up with state. The model is then of no use."""
    _adopt_sequences(model)
    streaming, before = _StreamingTarget(model, target), model.get_ordered_ops()
    report = fuse_with(model, streaming)
    if report.faults:
        raise RuntimeError(f"{report.faults[0]}\n{report.faults[0].traceback}")  # some state may be missing
    after = model.get_ordered_ops()
    reasons = {finding.name: f"it is not fused: {finding.reason}" for finding in report.refused}
    for finding in report.refused:
        if finding.source == "unrolled":
            raise _refusal(finding.name, reasons[finding.name])
    for node in after:
        name = loop_name(node)
        if node.get_type_name() in (*LOOPS, "GRUKernel") and not any(map(is_state, node.input_values())):
            raise _refusal(name, reasons.get(name, "it is a loop or an operation that was not fused here"))
    # Fusion counts the unmasked steps where an output must be repeated that is not the state.
    if streaming.masked and any(node.get_type_name() == "CumSum" for node in set(after) - {*before, *streaming.built}):
        raise _refusal(streaming.masked[0], "its masked steps repeat an output that is not its state")
    if not model.get_sinks():
        raise Error("it has no GRU that runs over a sequence, so there is no state to keep. Leave out --stateful.")
    return report


def _adopt_sequences(model: ov.Model) -> None:
    """Gives state to the sequence operations that the model came with."""
    streaming = _StreamingTarget(model, StandardTarget())
    for node in nodes_of_kind(model, *_SEQUENCES):
        if not is_state(node.input_value(1)):
            with term_pool():
                if node.get_type_name() == "GRUSequence" and read_mask(node, Lifter()):
                    replace_sequence(node, read_sequence(node, Lifter()), streaming)
                else:
                    streaming.adopt(node)


class _StreamingTarget:
    def __init__(self, model: ov.Model, target: Target) -> None:
        self._model, self._target = model, target
        self.keeps_sequences = target.keeps_sequences
        self.masked: list[str] = []
        self.built: set[ov.Node] = set()  # by the target, for the masked ones

    def check(self, cell: Cell) -> None:
        self._target.check(cell)

    def step(self, cell: Cell, x: ov.Output, state: ov.Output) -> States:
        return self._target.step(cell, x, state)  # the caller feeds a single step's state

    def sequence(self, recurrence: Recurrence) -> States:
        x, initial = recurrence.x, recurrence.initial_state
        _require_forward(recurrence.name, x, recurrence.reverse)
        if initial is not None and is_state(initial):
            return self._lower(recurrence)
        if not self._is_top_level(x):
            raise _refusal(recurrence.name, "it is inside a branch or an outer loop")
        self.masked += [recurrence.name] * (recurrence.mask is not None)
        size = recurrence.cell.hidden_size
        if initial is None:
            batch = ops.gather(ops.shape_of(x), integers([0]), integers(0))
            initial = ops.broadcast(scalar_like(0, x), ops.concat([batch, integers([size])], 0)).output(0)
        state = self._new_state(initial, ov.PartialShape([dimension(x, 0), ov.Dimension(size)]))
        states = self._lower(dataclasses.replace(recurrence, initial_state=state.value))
        state.assign(states.final)
        return states

    def _lower(self, recurrence: Recurrence) -> States:
        states = self._target.sequence(recurrence)
        if recurrence.mask is not None:
            operands = {recurrence.x, recurrence.initial_state, recurrence.mask}
            own = post_order(states.every_step, lambda output: set(output.get_node().input_values()) - operands)
            self.built.update(output.get_node() for output in own)
        return states

    def adopt(self, node: ov.Node) -> None:
        name = plain_name(node)
        _require_forward(name, node.input_value(0), node.get_attributes()["direction"] != "forward")
        if has_real_lengths(node, Lifter()):
            raise _refusal(name, "it has lengths of its own, and a row with no steps in a chunk would lose its state")
        if any(map(_is_lookup_by_length, _consumers(node.output(0)))):
            raise _refusal(name, "it runs on through the padding of its rows, which would spoil the state")
        for index in range(1, 1 + _SEQUENCES[node.get_type_name()]):
            state = self._new_state(node.input_value(index), node.get_output_partial_shape(index))
            node.input(index).replace_source_output(state.value)
            state.assign(node.output(index))

    def _is_top_level(self, value: ov.Output) -> bool:
        upstream = post_order(value, lambda output: output.get_node().input_values())
        return not set(self._model.inputs).isdisjoint(upstream)

    def _new_state(self, initial: ov.Output, shape: ov.PartialShape) -> State:
        return State(self._model, f"{STREAM_PREFIX}{len(self._model.get_variables())}", initial, shape)


def _require_forward(name: str, x: ov.Output, reverse: bool) -> None:
    node = x.get_node()
    while node.get_type_name() in _LAYOUT_OPS:
        node = node.input_value(int(node.get_type_name() == "Select")).get_node()
    if reverse or _reverses(node):
        raise _refusal(name, "it runs backward, so its first result needs the end of the sequence")


def _reverses(node: ov.Node) -> bool:
    if node.get_type_name() in ("Slice", "StridedSlice") and node.get_input_size() > 3:
        steps = node.input_value(3).get_node()
        return bool(steps.get_type_name() == "Constant" and (steps.get_data() < 0).any())
    return node.get_type_name() in ("Reverse", "ReverseSequence")


def _consumers(value: ov.Output) -> Iterator[ov.Node]:
    for node in users_of(value):
        yield from _consumers(node.output(0)) if node.get_type_name() in _LAYOUT_OPS else [node]


def _is_lookup_by_length(node: ov.Node) -> bool:
    kind: str = node.get_type_name()
    return kind == "GatherND" or (
        kind.startswith("Gather") and node.input_value(1).get_node().get_type_name() != "Constant"
    )


def _refusal(name: str, reason: str) -> Error:
    return Error(f"{name!r} cannot be streamed, as {reason}. Leave out --stateful, or cut the model before it.")
