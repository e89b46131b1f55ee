"""Lowers the GRUSequences that a model came with, one direction at a time.

Real lengths become a mask. GRUSequence gives 0 where a mask holds the state: past a row's length, and as the final
state of a row of length 0.
"""

from collections.abc import Sequence

import openvino as ov
import openvino.opset13 as ops

from ..analysis.sequence_nodes import GRUSequence, read_sequence
from ..cells.cell import Recurrence
from ..errors import Refusal
from ..graph.bodies import nodes_of_kind
from ..graph.build import integers, scalar_like, squeeze, unsqueeze
from ..graph.names import plain_name
from ..report import Finding, Form
from ..targets.target import States, Target
from ..terms.lift import Lifter


def lower_sequences(model: ov.Model, target: Target, lift: Lifter) -> list[Finding]:
    """Reports each direction, also where the target keeps the node."""
    nodes = nodes_of_kind(model, "GRUSequence")
    return [finding for node in nodes for finding in _lower(node, target, lift)]


def _lower(node: ov.Node, target: Target, lift: Lifter) -> list[Finding]:
    name, into = plain_name(node), "GRUSequence"
    try:
        sequence = read_sequence(node, lift)
        if not target.keeps_sequences:
            into = replace_sequence(node, sequence, target)
    except Refusal as refusal:
        if target.keeps_sequences:
            return [Finding(name, "sequence", fused_into=into)]
        return [Finding(name, "sequence", reason=str(refusal))]
    forms = (Form.of(cell, reverse=reverse, masked=sequence.masked) for cell, reverse in sequence.directions)
    return [Finding(name, "sequence", form, fused_into=into) for form in forms]


def replace_sequence(node: ov.Node, sequence: GRUSequence, target: Target) -> str:
    """Returns the new nodes' operation."""
    for cell, _ in sequence.directions:
        target.check(cell)
    x, mask = (sequence.mask.x, sequence.mask.keep) if sequence.mask else (sequence.x, None)
    if sequence.lengths is not None:
        lengths = unsqueeze(ops.convert(sequence.lengths, ov.Type.i64).output(0), 1)
        steps = ops.gather(ops.shape_of(x), integers(1), integers(0))
        mask = within = ops.less(ops.range(integers(0), steps, integers(1), "i64"), lengths).output(0)

    lowered: list[States] = []
    for index, (cell, reverse) in enumerate(sequence.directions):
        name = f"{plain_name(node)}/{'reverse' if reverse else 'forward'}"
        lowered.append(target.sequence(Recurrence(name, cell, x, _initial(sequence, index), mask, reverse)))
        lowered[-1].node.set_friendly_name(name)

    if sequence.mask:
        for olds, new in ((sequence.mask.every_step, lowered[0].every_step), (sequence.mask.final, lowered[0].final)):
            for old in olds:
                old.replace(new)
        return str(lowered[0].node.get_type_name())
    every_step, final = _stack([states.every_step for states in lowered]), _stack([states.final for states in lowered])
    if sequence.lengths is not None:
        zero = scalar_like(0, final)
        every_step = ops.select(unsqueeze(within, 1, 3), every_step, zero).output(0)
        final = ops.select(unsqueeze(ops.greater(lengths, integers(0)).output(0), 2), final, zero).output(0)
    node.output(0).replace(every_step)
    node.output(1).replace(final)
    return str(lowered[0].node.get_type_name())


def _initial(sequence: GRUSequence, index: int) -> ov.Output | None:
    if sequence.initial_state is None:
        return None
    if len(sequence.directions) == 1:
        return squeeze(sequence.initial_state, 1)
    return ops.gather(sequence.initial_state, integers(index), integers(1)).output(0)


def _stack(directions: Sequence[ov.Output]) -> ov.Output:
    parts = [unsqueeze(direction, 1) for direction in directions]
    return parts[0] if len(parts) == 1 else ops.concat(parts, 1).output(0)
