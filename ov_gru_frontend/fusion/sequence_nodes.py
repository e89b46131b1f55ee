"""Raises the sequence operations that a model came with, where the target would not build them so."""

from dataclasses import replace

import openvino as ov

from ..analysis.sequence_nodes import SequenceNode, read_sequence
from ..cells.recurrence import Recurrence
from ..cells.table import BY_SEQUENCE_OPERATION
from ..errors import Refusal
from ..graph.bodies import nodes_of_kind
from ..graph.names import plain_name
from ..report import Finding, Form
from ..sequences.build import directions_of
from ..sequences.lengths import as_mask, replace_outputs
from ..terms.lift import Lifter
from .splicer import Context


def raise_sequences(graph: ov.Model, context: Context, lift: Lifter) -> list[Finding]:
    """Reports each direction, also where the node stays."""
    nodes = nodes_of_kind(graph, *BY_SEQUENCE_OPERATION)
    return [finding for node in nodes for finding in _raise_if_needed(node, context, lift)]


def _raise_if_needed(node: ov.Node, context: Context, lift: Lifter) -> list[Finding]:
    family = BY_SEQUENCE_OPERATION[node.get_type_name()]
    into = context.target.operation(family, one_step=False)
    finding = Finding(plain_name(node), "sequence", fused_into=into, gru_like=family.is_gru, kind=family.kind)
    try:
        sequence = read_sequence(node, lift)
        if into != node.get_type_name() or context.stateful:
            _raise(node, sequence, context)
    except Refusal as refusal:
        return [finding if into == node.get_type_name() else replace(finding, fused_into=None, reason=str(refusal))]
    forms = (Form.of(cell, reverse=reverse, masked=sequence.masked) for cell, reverse in sequence.directions)
    return [replace(finding, form=form) for form in forms]


def _raise(node: ov.Node, sequence: SequenceNode, context: Context) -> None:
    x, mask = (sequence.mask.x, sequence.mask.keep) if sequence.mask else (node.input_value(0), None)
    if sequence.lengths is not None:
        mask = as_mask(sequence.lengths, x)

    direction, recurrences = node.get_attributes()["direction"], []
    for index, (cell, reverse) in enumerate(sequence.directions):
        name = f"{plain_name(node)}/{'reverse' if reverse else 'forward'}"
        starts = tuple(None if start is None else directions_of(start, direction)[index] for start in sequence.starts)
        recurrences.append(Recurrence(name, cell, x, starts, mask, reverse))
        context.target.check(recurrences[-1], all_finals=True)

    outputs = [context.new_node(recurrence).outputs() for recurrence in recurrences]
    if sequence.mask is None:
        replace_outputs(node, outputs, mask)
        return
    for olds, new in zip((sequence.mask.every_step, sequence.mask.final), outputs[0], strict=False):
        for old in olds:
            old.replace(new)
