"""Merges two GRUSequences that run over one input in opposite directions into one bidirectional node."""

from collections.abc import Mapping

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.build import integers
from ..graph.walk import post_order
from ..targets.target import States
from ..terms.term import Term


def merge_directions(lowered: Mapping[Term, States]) -> None:
    """`lowered` is in the order of building, so the first of a pair has the operands that both can use."""
    waiting: dict[object, list[ov.Node]] = {}
    any_started = any(recurrence.attrs.get("started") for recurrence in lowered)
    for recurrence, (node, *_) in lowered.items():
        if node.get_type_name() != "GRUSequence" or recurrence.attrs["masked"]:  # each direction gathers its own x
            continue
        attrs, cell = recurrence.attrs, recurrence.attrs["cell"]
        variant = cell.hidden_size, cell.reset_after, cell.gate_activation, cell.candidate_activation
        shared = recurrence.args[0], variant
        partners = waiting.get((shared, not attrs["reverse"]), [])
        partner = next((other for other in partners if not any_started or _are_independent(other, node)), None)
        if partner is None:
            waiting.setdefault((shared, attrs["reverse"]), []).append(node)
        else:
            partners.remove(partner)
            _merge(partner, node, node.input_value(1) if any_started else partner.input_value(1))


def _are_independent(a: ov.Node, b: ov.Node) -> bool:
    def feeds(first: ov.Node, second: ov.Node) -> bool:
        upstream = post_order(second.output(0), lambda output: output.get_node().input_values())
        return not set(first.outputs()).isdisjoint(upstream)

    return not feeds(a, b) and not feeds(b, a)


def _merge(first: ov.Node, second: ov.Node, second_state: ov.Output) -> None:
    attrs = first.get_attributes()
    order = 1 if attrs["direction"] == "forward" else -1
    x, first_state, lengths = first.input_values()[:3]
    forward, backward = (first, second)[::order]
    both = ops.gru_sequence(
        x,
        ops.concat([first_state, second_state][::order], 1),
        lengths,
        *(_stacked(forward.input_value(port), backward.input_value(port)) for port in (3, 4, 5)),
        attrs["hidden_size"],
        "bidirectional",
        activations=attrs["activations"],
        linear_before_reset=attrs["linear_before_reset"],
    )
    both.set_friendly_name(forward.get_friendly_name())
    for port in (0, 1):
        # Not Split: OpenVINO's SplitSqueezeConcatFusion throws on dynamic shapes.
        halves = ops.variadic_split(both.output(port), integers(1), integers([1, 1]))
        forward.output(port).replace(halves.output(0))
        backward.output(port).replace(halves.output(1))


def _stacked(forward: ov.Output, backward: ov.Output) -> ov.Node:
    return ops.constant(np.concatenate([forward.get_node().get_data(), backward.get_node().get_data()]))
