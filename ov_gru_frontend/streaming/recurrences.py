"""`stateful=True`: every forward recurrence begins where it ended in the call before."""

from collections.abc import Iterator

import openvino as ov

from ..analysis.sequence_nodes import read_mask
from ..errors import Error, Refusal
from ..fusion.pipeline import fuse_with
from ..fusion.raised import RecurrenceNode
from ..graph.bodies import all_nodes, nodes_of_kind
from ..graph.build import dimension, zeros_for
from ..graph.kinds import LOOPS, RESHAPES, SEQUENCES
from ..graph.names import loop_name, plain_name
from ..graph.uses import leaving_no_garbage, users_of
from ..report import Report
from ..sequences.lengths import has_real_lengths
from ..targets.target import Target
from ..terms.lift import Lifter
from ..terms.operations import Broadcast
from ..terms.pool import term_pool
from ..terms.term import Term
from .step_axis import Course, Origin, course_of
from .variables import STREAM_PREFIX, State, is_state

_KEEPING_STEPS = RESHAPES | {"Concat", "Convert", "Select"}
_NESTED = "it is inside a branch or an outer loop"


@leaving_no_garbage()
def fuse_for_streaming(model: ov.Model, target: Target) -> Report:
    """Raises Error unless every recurrence ends up with state. The model is then of no use."""
    with term_pool():
        for node in nodes_of_kind(model, *SEQUENCES):
            _adopt(model, node, Lifter())
    report = fuse_with(model, target, give_state=lambda raised: _give_state(raised, target))
    if report.faults:
        raise RuntimeError(f"{report.faults[0]}\n{report.faults[0].traceback}")  # some state may be missing
    reasons = {finding.name: f"it is not fused: {finding.reason}" for finding in report.refused}
    for finding in report.refused:
        if finding.source == "unrolled":
            raise _refusal(finding.name, reasons[finding.name])
    for node in nodes_of_kind(model, *LOOPS, "GRUKernel"):
        if not any(map(is_state, node.input_values())):
            name = loop_name(node)
            raise _refusal(name, reasons.get(name, "it is a loop or an operation that was not fused here"))
    if not model.get_sinks():
        raise Error("it has no recurrence over a sequence, so there is no state to keep. Leave out --stateful.")
    return report


def _adopt(model: ov.Model, node: ov.Node, lift: Lifter) -> None:
    """Gives state to a sequence operation that the model came with. A masked one is raised, and gets it then."""
    name, finals = plain_name(node), node.outputs()[1:]
    if is_state(node.input_value(1)) or read_mask(node, lift):
        return
    _require_forward(name, course_of(lift(node.input_value(0))), node.get_attributes()["direction"] != "forward")
    if any(map(_is_lookup_by_length, _consumers(node.output(0)))):
        raise _refusal(name, "it runs on through the padding of its rows, which would spoil the state")
    if has_real_lengths(node, lift):
        are_alike = isinstance(lift(node.input_values()[-4]).op, Broadcast)  # as full ones are, after the optimiser
        if not are_alike and any(map(users_of, finals)):
            raise _refusal(name, "it has lengths, and would lose a row's last state in a chunk of only padding")
        return
    for index, final in enumerate(finals, 1):
        state = _new_state(model, node.input_value(index), final.get_partial_shape())
        node.input(index).replace_source_output(state.value)
        state.assign(final)


def _give_state(model: ov.Model, target: Target) -> None:
    top_level, lift, within_frames = set(model.get_ops()), Lifter(), set[Term]()
    for node in list(all_nodes(model)):
        if node.get_type_name() in SEQUENCES and not is_state(node.input_value(1)):
            reason = "its mask or lengths cannot be carried over" if node in top_level else _NESTED
            raise _refusal(plain_name(node), reason)
        if not isinstance(node, RecurrenceNode) or node.recurrence.is_one_step:  # the caller feeds a step's state
            continue
        recurrence = node.recurrence
        course = course_of(lift(recurrence.x), within_frames)
        if _runs_within_frames(node, course):
            within_frames.update(map(lift, node.outputs()))
            continue
        _require_forward(recurrence.name, course, recurrence.reverse)
        if not all(start is not None and is_state(start) for start in recurrence.starts):
            if obstacle := node.beside_states if node in top_level else _NESTED:
                raise _refusal(recurrence.name, obstacle)
            _give_state_to(node, model, target)


def _runs_within_frames(node: RecurrenceNode, course: Course) -> bool:
    """A GRU is taken to run over time wherever it stands, as one does that makes several samples of each frame."""
    if course.origin is Origin.TIME or node.recurrence.cell.is_gru:
        return False
    if course.origin is Origin.FRAME and node.is_unrolled:
        return True
    raise _refusal(node.recurrence.name, "it seems to run along another axis than time")


def _give_state_to(node: RecurrenceNode, model: ov.Model, target: Target) -> None:
    recurrence = node.recurrence
    try:
        target.check(recurrence, all_finals=True)
    except Refusal as refusal:
        raise _refusal(recurrence.name, str(refusal)) from None
    x, size = recurrence.x, recurrence.cell.hidden_size
    shape = ov.PartialShape([dimension(x, 0), ov.Dimension(size)])
    states = [_new_state(model, zeros_for(x, size) if start is None else start, shape) for start in recurrence.starts]
    node.start_from(tuple(state.value for state in states))
    for state, final in zip(states, node.finals, strict=True):
        state.assign(final)


def _require_forward(name: str, course: Course, reverse: bool) -> None:
    if reverse or course.is_reordered:
        raise _refusal(name, "it runs backward or out of order, so its first result needs later steps")


def _new_state(model: ov.Model, initial: ov.Output, shape: ov.PartialShape) -> State:
    return State(model, f"{STREAM_PREFIX}{len(model.get_variables())}", initial, shape)


def _consumers(value: ov.Output) -> Iterator[ov.Node]:
    for node in users_of(value):
        yield from _consumers(node.output(0)) if node.get_type_name() in _KEEPING_STEPS else [node]


def _is_lookup_by_length(node: ov.Node) -> bool:
    kind: str = node.get_type_name()
    return kind == "GatherND" or (
        kind.startswith("Gather") and node.input_value(1).get_node().get_type_name() != "Constant"
    )


def _refusal(name: str, reason: str) -> Error:
    return Error(f"{name!r} cannot be streamed, as {reason}. Leave out --stateful, or cut the model before it.")
