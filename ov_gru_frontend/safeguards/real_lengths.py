"""Turns a sequence operation's real lengths into a mask.

Under dynamic shapes the CPU device's native primitive ignores them, and under static ones the device runs a slow loop.

This runs once, before OpenVINO's offline passes. They measure full lengths on any tensor that they know to be as long,
after which those may look real.
"""

import openvino as ov

from ..graph.bodies import all_nodes, all_of_kind
from ..graph.editing import keeping_output_names
from ..graph.kinds import SEQUENCES
from ..graph.names import plain_name
from ..graph.uses import users_of
from ..sequences.build import SequenceOperation, can_hold, directions_of, masked
from ..sequences.lengths import as_mask, clip_of, has_real_lengths, replace_outputs
from ..terms.lift import Lifter
from ..terms.pool import term_pool
from .quantisation import shield


def mask_real_lengths(model: ov.Model) -> bool:
    """Tells whether the model has changed."""
    with term_pool():
        lift = Lifter()
        if not (nodes := [node for node in all_of_kind(model, *SEQUENCES) if has_real_lengths(node, lift)]):
            return False
        before = set(all_nodes(model))
        with keeping_output_names(model):
            for node in nodes:
                holding = node.get_type_name() == "LSTMSequence" and bool(users_of(node.output(2)) & before)
                layer = _layer_of(node)
                # The primitive takes no LSTM that cannot hold, and the device's loop does honour lengths.
                if not holding or can_hold(layer.attributes):
                    _respell(node, layer, holding=holding)
    added = set(all_nodes(model)) - before
    shield(added)
    return bool(added)


def _layer_of(node: ov.Node) -> SequenceOperation:
    return SequenceOperation(
        node.get_type_name(), {**node.get_attributes(), "clip": clip_of(node)}, node.input_values()[-3:]
    )


def _respell(node: ov.Node, layer: SequenceOperation, *, holding: bool) -> None:
    x, *states, lengths = node.input_values()[:-3]
    direction, name, mask = node.get_attributes()["direction"], plain_name(node), as_mask(lengths, x)
    ways = {direction: (name, layer)}
    if direction == "bidirectional":
        ways = {way: (f"{name}/{way}", half) for way, half in zip(("forward", "reverse"), layer.halves(), strict=True)}
    starts, runs = zip(*(directions_of(state, direction) for state in states), strict=True), []
    for (way, (own_name, own_layer)), own_starts in zip(ways.items(), starts, strict=True):
        run = masked(own_layer, x, own_starts, mask, reverse=way == "reverse", holding=holding)
        run.node.set_friendly_name(own_name)
        runs.append([run.every_step, *run.finals])
    replace_outputs(node, runs, mask)
