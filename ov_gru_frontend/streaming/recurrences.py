"""Has a recurrence begin where it ended in the call before."""

from collections.abc import Iterator

import openvino as ov

from ..analysis.sequence_nodes import read_mask
from ..errors import Refusal
from ..fusion.raised import RaisedNode, RecurrenceNode, ScanNode
from ..fusion.splicer import Context
from ..graph.bodies import nodes_of_kind
from ..graph.build import dimension, scalar_like
from ..graph.kinds import RESHAPES, SEQUENCES
from ..graph.names import plain_name
from ..graph.uses import users_of
from ..sequences.lengths import has_real_lengths
from ..terms.evaluate import uniform
from ..terms.lift import Lifter
from ..terms.operations import Broadcast
from .layers import layer_name
from .outcome import NotStreamable
from .variables import StreamState, filled, is_state

_KEEPING_STEPS = RESHAPES | {"Concat", "Convert", "Select"}


def check_sequence_nodes(model: ov.Model) -> None:
    """Those that the model came with may treat padding in ways that raising them would keep, and that spoil a state."""
    lift, live = Lifter(), set(model.get_ops())
    for node in nodes_of_kind(model, *SEQUENCES):
        if is_state(node.input_value(1)) or read_mask(node, lift):
            continue
        if any(map(_is_lookup_by_length, live.intersection(_consumers(node.output(0))))):
            reason = "it runs on through the padding of its rows, which would spoil the state"
            raise NotStreamable(plain_name(node), reason)
        are_alike = isinstance(lift(node.input_values()[-4]).op, Broadcast)  # as full ones are, after the optimiser
        if has_real_lengths(node, lift) and not are_alike and any(map(users_of, node.outputs()[1:])):
            reason = "it has lengths, and would lose a row's last state in a chunk of only padding"
            raise NotStreamable(plain_name(node), reason)


def has_own_state(node: ov.Node) -> bool:
    if isinstance(node, RaisedNode):
        return all(start is not None and is_state(start) for start in node.starts)
    return any(map(is_state, node.input_values()))


def give_state(model: ov.Model, node: ov.Node, context: Context) -> None:
    if node in context.beside_states:
        raise NotStreamable(layer_name(node), context.beside_states[node])
    if isinstance(node, RecurrenceNode):
        _give_to_cell(model, node, context)
    elif isinstance(node, ScanNode):
        _give_to_scan(model, node)
    else:
        _give_to_sequence_node(model, node)


def _give_to_cell(model: ov.Model, node: RecurrenceNode, context: Context) -> None:
    recurrence = node.recurrence
    try:
        context.target.check(recurrence, all_finals=True)
    except Refusal as refusal:
        raise NotStreamable(recurrence.name, str(refusal)) from None
    x, size = recurrence.x, recurrence.cell.hidden_size
    shape = ov.PartialShape([dimension(x, 0), ov.Dimension(size)])
    given = (scalar_like(0, x) if start is None else start for start in recurrence.starts)
    starts = (start if shape.relaxes(start.get_partial_shape()) else filled(start, shape, like=x) for start in given)
    states = [StreamState(model, recurrence.name, start, shape) for start in starts]
    node.start_from(tuple(state.value for state in states))
    for state, final in zip(states, node.finals, strict=True):
        state.assign(final)


def _give_to_scan(model: ov.Model, node: ScanNode) -> None:
    lift, starts = Lifter(), list(node.starts)
    for place, (start, final) in enumerate(zip(node.starts, node.finals, strict=True)):
        if not is_state(start):
            shape, fill = final.get_partial_shape(), uniform(lift(start))
            initial = start if fill is None else filled(scalar_like(fill, start), shape, like=start)
            state = StreamState(model, node.name_in_model, initial, shape)
            state.assign(final)
            starts[place] = state.value
    node.start_from(starts)


def _give_to_sequence_node(model: ov.Model, node: ov.Node) -> None:
    """One that could not be raised, such as one that clips its gates."""
    lift = Lifter()
    if has_real_lengths(node, lift) or read_mask(node, lift):
        raise NotStreamable(plain_name(node), "its mask or lengths cannot be carried over")
    for index, final in enumerate(node.outputs()[1:], 1):
        state = StreamState(model, layer_name(node), node.input_value(index), final.get_partial_shape())
        node.input(index).replace_source_output(state.value)
        state.assign(final)


def _consumers(value: ov.Output) -> Iterator[ov.Node]:
    for node in users_of(value):
        yield from _consumers(node.output(0)) if node.get_type_name() in _KEEPING_STEPS else [node]


def _is_lookup_by_length(node: ov.Node) -> bool:
    kind: str = node.get_type_name()
    return kind == "GatherND" or (
        kind.startswith("Gather") and node.input_value(1).get_node().get_type_name() != "Constant"
    )
